config: configs/textcnn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.optimizer: {choice: [adadelta, adam]}
  model.lr:
    - {log: [0.3, 3], when: {model.optimizer: adadelta}}
    - {log: [3e-4, 5e-3], when: {model.optimizer: adam}}
  model.widths: {choice: [[3, 4, 5], [2, 3, 4], [1, 2, 3]]}
  model.filters: {int: [50, 200], step: 50}
  model.dropout: {float: [0.1, 0.7], step: 0.1}
  model.max_norm: {choice: [3.0, null]}
