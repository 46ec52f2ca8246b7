config: configs/ap_cnn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.optimizer: {choice: [sgd, adam]}
  model.lr:
    - {log: [0.05, 2], when: {model.optimizer: sgd}}
    - {log: [1e-4, 5e-3], when: {model.optimizer: adam}}
  model.margin: {log: [0.05, 1]}
  model.filters: {choice: [200, 400, 800]}
  model.width: {int: [2, 4]}
  model.hardest_negative: {choice: [true, false]}
