# The best trial of sweeps/tuned/textcnn/sst2_phrases.yaml.
model:
  init_args:
    optimizer: adam
    lr: 0.00134
    embedding_lr: 0.0016
    schedule: linear
    embedding_dropout: 0.2
data:
  dataset: sst2
  phrases: true
  bucket: false
  batch_size: 128
trainer:
  max_epochs: 2
  val_check_interval: 0.5
