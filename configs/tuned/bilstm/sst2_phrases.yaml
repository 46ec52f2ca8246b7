# The best trial of sweeps/tuned/bilstm/sst2_phrases.yaml.
model:
  init_args:
    pooling: last
    lr: 0.00211
    embedding_lr: 0.00319
    embedding_dropout: 0.2
data:
  dataset: sst2
  phrases: true
  batch_size: 128
trainer:
  max_epochs: 2
  val_check_interval: 0.5
