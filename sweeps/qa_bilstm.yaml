extends: sweeps/ap_bilstm.yaml
config: configs/qa_bilstm.yaml
