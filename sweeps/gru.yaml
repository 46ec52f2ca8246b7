extends: sweeps/lstm.yaml
config: configs/gru.yaml
