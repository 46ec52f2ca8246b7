# GRU classifier. The usual form, --model.pooling last, forgets most of a long text.
model:
  class_path: lightning_text.models.GRU
  init_args:
    pooling: max
    lr: 0.002
    embedding_lr: auto
    pretrained_lr: 0.0005
    schedule: linear
    embedding_dropout: 0.3
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 64
  max_length: 500
  min_count: auto
  min_batches: auto
  planned_epochs: 8
trainer:
  max_epochs: 8
  gradient_clip_val: 5
