config: configs/rcnn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 30
space:
  model.lr: {log: [3e-4, 1e-2]}
  model.embedding_lr: {log: [1e-4, 4e-2]}
  model.context_size: {int: [50, 200], step: 50}
  model.hidden_size: {int: [100, 300], step: 100}
  model.cell: {choice: [rnn, gru, lstm]}
  model.dropout: {float: [0, 0.6], step: 0.1}
  model.embedding_dropout: {float: [0, 0.5], step: 0.1}
