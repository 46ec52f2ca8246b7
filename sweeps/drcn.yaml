config: configs/drcn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [2e-4, 3e-3]}
  model.layers: {int: [2, 5]}
  model.hidden_size: {choice: [50, 100]}
  model.pair_hidden_size: {choice: [300, 1000]}
  model.dropout: {float: [0, 0.6], step: 0.1}
  model.embedding_dropout: {float: [0, 0.5], step: 0.1}
