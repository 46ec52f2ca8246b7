# A CNN over MiniLM's word pieces. It trains in seconds, and is the student to try first with --teacher.
model:
  class_path: lightning_text.models.PieceCNN
  init_args:
    optimizer: adamw
    lr: 0.002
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
