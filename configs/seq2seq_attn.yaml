# A BiGRU encoder and an attentive GRU decoder that generates the labels.
model:
  class_path: lightning_text.models.Seq2SeqAttention
  init_args:
    lr: 0.004
    embedding_lr: auto
    pretrained_lr: 0.002
    schedule: linear
    rare_word_dropout: 0.5
data:
  dataset: sample_multilabel
  batch_size: 32
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 6
trainer:
  max_epochs: 6
  gradient_clip_val: 5
