# For a sample of 23,000 SNLI pairs on a CPU: a third of the paper's width, and one epoch.
model:
  init_args:
    hidden_size: 50
    lr: 0.003
data:
  dataset: snli
  batch_size: 64
trainer:
  max_epochs: 1
