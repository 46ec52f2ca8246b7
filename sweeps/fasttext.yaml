# No pruner: trials are quick, and those with more epochs start more slowly.
config: configs/fasttext.yaml
metric: auto
sampler: tpe
pruner: none
trials: 30
space:
  model.lr: {log: [0.03, 1]}
  model.ngrams: {int: [1, 3]}
  model.embedding_dim: {choice: [10, 20, 50]}
  trainer.max_epochs: {int: [3, 20], log: true}
