# For a sample of 23,000 SNLI pairs on a CPU: a third of the paper's width, and one epoch.
model:
  init_args:
    hidden_size: 100
    lr: 0.002
data:
  dataset: snli
trainer:
  max_epochs: 1
