# BiGRU classifier. For long texts add --model.pooling max.
model:
  class_path: lightning_text.models.BiGRU
  init_args:
    lr: 0.003
    freeze_embeddings: true
    schedule: linear
    embedding_dropout: 0.3
data:
  dataset: sample_sentences
  batch_size: 64
  max_length: 500
trainer:
  max_epochs: 6
  gradient_clip_val: 5
