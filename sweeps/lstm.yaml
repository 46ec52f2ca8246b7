config: configs/lstm.yaml
metric: auto
sampler: tpe
pruner: median
trials: 30
space:
  model.lr: {log: [3e-4, 1e-2]}
  model.embedding_lr: {log: [1e-4, 4e-2]}
  model.hidden_size: {int: [50, 300], step: 50}
  model.pooling: {choice: [last, mean, max]}
  model.layers: {choice: [1, 2]}
  model.layer_dropout: {float: [0, 0.4], step: 0.1, when: {model.layers: 2}}
  model.dropout: {float: [0, 0.6], step: 0.1}
  model.embedding_dropout: {float: [0, 0.5], step: 0.1}
