# A 12-layer, 384-wide encoder of some fifty languages. Its table and lowest layers stay as they are, which keeps the
# languages aligned and spares the optimiser 96 million weights.
model:
  class_path: lightning_text.models.BERT
  init_args:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooling: mean
    frozen_layers: 4
    optimizer: adamw
    lr: 1.0e-4
    head_lr: 0.01
    weight_decay: 0.01
    schedule: linear
    warmup: 0.1
    label_prior: true
data:
  dataset: sample_sentences
  batch_size: 32
  max_length: 126
trainer:
  max_epochs: 3
  gradient_clip_val: 1
