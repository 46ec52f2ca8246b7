config: configs/bert_small.yaml
metric: auto
sampler: tpe
pruner: median
trials: 8
space:
  model.lr: {log: [3e-5, 3e-4]}
  model.head_lr: {log: [1e-3, 3e-2]}
  model.warmup: {choice: [0.03, 0.1, 0.2]}
  trainer.max_epochs: {int: [2, 5]}
