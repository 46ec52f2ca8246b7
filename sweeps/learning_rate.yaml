# The smallest search that is fair to any model: its own learning rate, and about a third and three times that.
#   lt-run sweep --config sweeps/learning_rate.yaml --config configs/han.yaml
metric: auto
sampler: grid
pruner: none
defaults_first: true
space:
  model.lr: {times: [0.3, 1, 3]}
