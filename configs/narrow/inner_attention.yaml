# A third of the width, for small data on a CPU. It suits bilstm_mean too. RMSProp needs more steps than such data gives.
model:
  init_args:
    hidden_size: 100
    optimizer: adam
    lr: 0.003
    schedule: linear
    warmup: 0.05
data:
  batch_size: 64
