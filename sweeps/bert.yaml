# sweeps/bert_small.yaml tunes a smaller encoder.
config: configs/bert.yaml
metric: auto
sampler: tpe
pruner: median
trials: 12
space:
  model.lr: {log: [1e-5, 2e-4]}
  model.warmup: {choice: [0.0, 0.06, 0.1]}
  model.pooling: {choice: [cls, mean]}
  data.batch_size: {choice: [16, 32]}
  trainer.max_epochs: {int: [2, 4]}
