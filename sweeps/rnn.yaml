extends: sweeps/lstm.yaml
config: configs/rnn.yaml
