extends: sweeps/bcnn.yaml
config: configs/abcnn2.yaml
