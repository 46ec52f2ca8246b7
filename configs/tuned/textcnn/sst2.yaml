# Adadelta overfits SST-2's sentences quickly.
model:
  init_args:
    optimizer: adam
    lr: 0.002
    embedding_lr: 0.001
    schedule: linear
    embedding_dropout: 0.3
data:
  dataset: sst2
trainer:
  max_epochs: 8
