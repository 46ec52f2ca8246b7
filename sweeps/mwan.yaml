config: configs/mwan.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [3e-4, 5e-3]}
  model.hidden_size: {int: [50, 150], step: 25}
  model.dropout: {float: [0, 0.4], step: 0.1}
  model.embedding_dropout: {float: [0, 0.4], step: 0.1}
  data.batch_size: {choice: [16, 32, 64]}
