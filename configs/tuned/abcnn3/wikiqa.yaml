# The best trial of sweeps/tuned/abcnn3/wikiqa.yaml.
model:
  init_args:
    lr: 0.00025
    weight_decay: 0.00791
data:
  dataset: wikiqa
trainer:
  max_epochs: 3
