extends: sweeps/bcnn.yaml
config: configs/abcnn1.yaml
