# BiGRU classifier. The usual form, --model.pooling last, forgets most of a long text.
model:
  class_path: lightning_text.models.BiGRU
  init_args:
    pooling: max
    lr: 0.003
    embedding_lr: auto
    freeze_embeddings: true
    schedule: linear
    embedding_dropout: 0.3
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 64
  max_length: 500
  min_count: auto
  min_batches: auto
  planned_epochs: 6
trainer:
  max_epochs: 6
  gradient_clip_val: 5
