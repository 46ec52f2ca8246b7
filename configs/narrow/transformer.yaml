# Half the recipe's width, for small data on a CPU.
model:
  init_args:
    hidden_size: 128
    embedding_dim: 128
    feedforward_size: 512
    lr: 0.001
