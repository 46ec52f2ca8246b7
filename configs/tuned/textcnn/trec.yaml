# The best trial of sweeps/tuned/textcnn/trec.yaml.
model:
  init_args:
    optimizer: adam
    lr: 0.00145
    embedding_lr: 0.00375
    schedule: linear
data:
  dataset: trec
  bucket: false
trainer:
  max_epochs: 8
