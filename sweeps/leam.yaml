config: configs/leam.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [3e-4, 1e-2]}
  model.embedding_lr: {log: [3e-4, 4e-2]}
  model.variant: {choice: [window, linear]}
  model.radius: {choice: [2, 10, 25, 50], when: {model.variant: window}}
  model.hidden_size: {choice: [100, 300]}
  model.dropout: {float: [0, 0.6], step: 0.1}
