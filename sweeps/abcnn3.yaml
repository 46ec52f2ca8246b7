extends: sweeps/bcnn.yaml
config: configs/abcnn3.yaml
