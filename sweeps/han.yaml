config: configs/han.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [5e-4, 1e-2]}
  model.embedding_lr: {log: [1e-4, 4e-2]}
  model.hidden_size: {int: [25, 100], step: 25}
  model.cell: {choice: [gru, lstm]}
  model.dropout: {float: [0, 0.6], step: 0.1}
  data.batch_size: {choice: [32, 64]}
