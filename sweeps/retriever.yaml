config: configs/retriever.yaml
metric: auto
sampler: tpe
pruner: median
trials: 8
space:
  model.lr: {log: [1e-5, 2e-4]}
  model.negatives: {choice: [1, 3]}
  data.batch_size: {choice: [16, 32, 64]}
  trainer.max_epochs: {int: [1, 4]}
