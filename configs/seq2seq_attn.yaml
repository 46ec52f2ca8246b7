# A BiGRU encoder and an attentive GRU decoder that generates the labels.
model:
  class_path: lightning_text.models.Seq2SeqAttention
  init_args:
    lr: 0.004
    embedding_lr: 0.002
    schedule: linear
data:
  dataset: sample_multilabel
  batch_size: 32
  max_length: 200
trainer:
  max_epochs: 6
  gradient_clip_val: 5
