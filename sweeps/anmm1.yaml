config: configs/anmm1.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [0.3, 10]}
  model.weight_decay: {log: [1e-4, 3e-2]}
  model.bins: {choice: [10, 20, 50, 100, 200, 600]}
  model.gate: {choice: [attention, idf]}
  model.margin: {log: [0.1, 2]}
