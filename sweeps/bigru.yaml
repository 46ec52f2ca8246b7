extends: sweeps/lstm.yaml
config: configs/bigru.yaml
