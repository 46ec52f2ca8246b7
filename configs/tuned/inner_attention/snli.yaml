# For a sample of 23,000 SNLI pairs on a CPU: the paper's best variant at a third of its width, and one epoch.
model:
  init_args:
    hidden_size: 100
    differentiate_inputs: true
    optimizer: adam
    lr: 0.003
    schedule: linear
    warmup: 0.05
data:
  dataset: snli
  batch_size: 64
trainer:
  max_epochs: 1
