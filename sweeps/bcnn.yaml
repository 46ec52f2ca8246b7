config: configs/bcnn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [2e-4, 5e-3]}
  model.weight_decay: {choice: [0.0, 1e-4, 1e-3]}
  model.blocks: {choice: [1, 2]}
  model.filters: {choice: [25, 50, 100]}
  model.width: {int: [2, 5]}
