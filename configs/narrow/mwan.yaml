# A third of the paper's width, for small data on a CPU.
model:
  init_args:
    hidden_size: 50
    lr: 0.002
