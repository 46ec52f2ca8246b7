# Two narrow layers that know where a piece stands: the student for labels that depend on how a text is worded.
model:
  class_path: lightning_text.models.PieceCNN
  init_args:
    filters: 192
    layers: 2
    positions: 32
    pooling: attention
    embedding_dropout: 0  # A teacher's altered rows take the place of most dropout.
    dropout: 0.1
    optimizer: adamw
    lr: 0.005
    weight_decay: 0.05
    schedule: linear
    warmup: 0.1
    label_prior: true
data:
  dataset: sample_sentences
  batch_size: 64
  min_batches: 60
  bucket: false
  max_length: 510
trainer:
  max_epochs: 6
