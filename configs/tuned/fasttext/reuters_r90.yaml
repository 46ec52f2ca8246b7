# Ninety labels need wider vectors, and an optimiser that soon forgets the large gradients of the first steps.
model:
  init_args:
    embedding_dim: 50
    ngrams: 1
    optimizer: adam
    lr: 0.03
    betas: [0.9, 0.9]
data:
  dataset: reuters_r90
  batch_size: 64
trainer:
  max_epochs: 10
