config: configs/inner_attention.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [2e-4, 4e-3]}
  model.optimizer: {choice: [rmsprop, adam]}
  model.hidden_size: {int: [100, 300], step: 100}
  model.differentiate_inputs: {choice: [false, true]}
  model.dropout: {float: [0, 0.5], step: 0.05}
  data.batch_size: {choice: [32, 64, 128]}
