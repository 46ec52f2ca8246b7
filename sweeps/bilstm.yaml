extends: sweeps/lstm.yaml
config: configs/bilstm.yaml
