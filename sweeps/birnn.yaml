extends: sweeps/lstm.yaml
config: configs/birnn.yaml
