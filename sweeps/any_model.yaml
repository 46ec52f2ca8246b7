# Options that every model has. For a model of your own: lt-run sweep --config sweeps/any_model.yaml --config mine.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.optimizer: {choice: [adam, adamw]}
  model.lr: {log: [1e-4, 1e-2]}
  model.weight_decay: {choice: [0.0, 1e-5, 1e-3]}
  model.schedule: {choice: [constant, linear]}
  data.batch_size: {choice: [32, 64, 128]}
