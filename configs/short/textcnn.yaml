# For a schedule of a few epochs. The paper's Adadelta needs some twenty-five.
model:
  init_args:
    optimizer: adam
    lr: 0.001
    schedule: linear
