# No pruner: trials are quick, and those with more epochs start more slowly.
config: configs/fasttext.yaml
metric: auto
sampler: tpe
pruner: none
trials: 30
space:
  model.lr: {log: [0.2, 4]}
  model.eps: {log: [1e-5, 1e-2]}
  model.ngrams: {int: [1, 3]}
  model.min_ngram_count: {int: [1, 2]}
  trainer.max_epochs: {int: [3, 20], log: true}
