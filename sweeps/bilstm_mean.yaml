extends: sweeps/inner_attention.yaml
config: configs/bilstm_mean.yaml
