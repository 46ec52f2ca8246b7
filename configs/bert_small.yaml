# A 6-layer, 384-wide encoder that fine-tunes on a CPU. It was trained with mean pooling.
model:
  class_path: lightning_text.models.BERT
  init_args:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    pooling: mean
    optimizer: adamw
    lr: 1.0e-4
    head_lr: 0.01  # At the encoder's rate, a new layer of many classes is still learning after three epochs.
    weight_decay: 0.01
    schedule: linear
    warmup: 0.1
    label_prior: true
data:
  dataset: sample_sentences
  batch_size: 32
  max_length: 254
trainer:
  max_epochs: 3
  gradient_clip_val: 1
