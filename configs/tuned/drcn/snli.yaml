# For a sample of 23,000 SNLI pairs on a CPU: a third of the paper's width, a smaller head, and one epoch.
model:
  init_args:
    hidden_size: 32
    code_size: 64
    pair_hidden_size: 200
    lr: 0.002
    embedding_dropout: 0.0
data:
  dataset: snli
trainer:
  max_epochs: 1
