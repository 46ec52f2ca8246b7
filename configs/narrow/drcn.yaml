# A third of the paper's width and a smaller head, for small data on a CPU.
model:
  init_args:
    hidden_size: 32
    code_size: 64
    pair_hidden_size: 200
    lr: 0.002
    embedding_dropout: 0.0
