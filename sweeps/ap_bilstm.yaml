config: configs/ap_bilstm.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [2e-4, 5e-3]}
  model.margin: {log: [0.05, 1]}
  model.hidden_size: {choice: [70, 141, 200]}
  model.hardest_negative: {choice: [true, false]}
  model.embedding_dropout: {float: [0, 0.4], step: 0.1}
