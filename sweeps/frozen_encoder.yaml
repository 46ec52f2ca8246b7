config: configs/frozen_encoder.yaml
metric: auto
sampler: tpe
pruner: median
trials: 10
space:
  model.lr: {log: [3e-4, 3e-2]}
  model.weight_decay: {log: [1e-3, 1.0]}
  model.dropout: {choice: [0.0, 0.1, 0.3]}
