# Ninety labels need wider vectors, and an optimiser that soon forgets the large gradients of the first steps.
model:
  init_args:
    embedding_dim: 50
    ngrams: 1
    optimizer: adam
    lr: 0.03
    eps: null
    label_prior: false
    betas: [0.9, 0.9]
data:
  dataset: reuters_r90
  batch_size: 64
  min_batches: 1
trainer:
  max_epochs: 10
