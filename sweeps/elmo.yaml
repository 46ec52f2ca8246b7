# Tunes the classifier. sweeps/elmo_pretrain.yaml tunes the language model under it.
config: configs/elmo.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [5e-4, 1e-2]}
  model.hidden_size: {int: [50, 300], step: 50}
  model.dropout: {float: [0, 0.6], step: 0.1}
  model.embedding_dropout: {float: [0, 0.5], step: 0.1}
