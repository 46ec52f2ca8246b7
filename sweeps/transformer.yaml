config: configs/transformer.yaml
metric: auto
sampler: tpe
pruner: median
trials: 30
space:
  model.lr: {log: [1e-4, 2e-3]}
  model.warmup: {float: [0.05, 0.3], step: 0.05}
  model.layers: {int: [1, 4]}
  model.hidden_size: {choice: [128, 256]}
  model.heads: {choice: [2, 4, 8]}
  model.feedforward_size: {choice: [256, 512, 1024]}
  model.pre_norm: {choice: [false, true]}
  model.dropout: {float: [0, 0.4], step: 0.1}
