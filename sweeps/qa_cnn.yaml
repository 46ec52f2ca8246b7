extends: sweeps/ap_cnn.yaml
config: configs/qa_cnn.yaml
space:
  model.margin: {log: [5e-3, 0.5]}
  model.filters: {choice: [500, 1000, 4000]}
