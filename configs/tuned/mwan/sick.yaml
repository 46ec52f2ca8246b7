# For SICK's 4,500 pairs on a CPU: a third of the paper's width.
model:
  init_args:
    hidden_size: 50
    lr: 0.002
data:
  dataset: sick
