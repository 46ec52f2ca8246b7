# BiLSTM classifier. For long texts add --model.pooling max.
model:
  class_path: lightning_text.models.BiLSTM
  init_args:
    lr: 0.002
    embedding_lr: 0.0005
    schedule: linear
    embedding_dropout: 0.3
data:
  dataset: sample_sentences
  batch_size: 64
  max_length: 500
trainer:
  max_epochs: 8
  gradient_clip_val: 5
