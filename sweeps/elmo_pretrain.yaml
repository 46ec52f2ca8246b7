config: configs/elmo_pretrain.yaml
metric: auto
sampler: tpe
pruner: median
trials: 12
space:
  model.lr: {log: [5e-4, 8e-3]}
  model.hidden_size: {choice: [256, 512, 1024]}
  model.projection_size: {choice: [64, 128, 256]}
  model.dropout: {float: [0, 0.3], step: 0.1}
