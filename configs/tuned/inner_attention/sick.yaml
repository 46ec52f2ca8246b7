# SICK's two sentences differ in a word or two, so the paper's deletion of shared words matters here.
model:
  init_args:
    differentiate_inputs: true
    optimizer: adam
    lr: 0.002
    schedule: linear
    warmup: 0.05
data:
  dataset: sick
  batch_size: 64
trainer:
  max_epochs: 5
