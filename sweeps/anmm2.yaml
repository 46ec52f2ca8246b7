extends: sweeps/anmm1.yaml
config: configs/anmm2.yaml
space:
  model.nodes: {choice: [5, 10, 20]}
  model.lr: {log: [3, 60]}
