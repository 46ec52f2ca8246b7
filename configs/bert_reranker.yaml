# A 6-layer, 384-wide encoder that has learnt to rank passages on MS MARCO, and needs only a short, gentle tuning.
model:
  class_path: lightning_text.models.BERT
  init_args:
    encoder: cross-encoder/ms-marco-MiniLM-L6-v2
    optimizer: adamw
    lr: 3.0e-5
    head_lr: 0.003
    weight_decay: 0.01
    schedule: linear
    warmup: 0.1
    ranking_loss: pairwise
    negatives: 3
    hardest_negative: false
    margin: 1.0
data:
  dataset: sample_qa
  batch_size: 8
  max_length: 254
trainer:
  max_epochs: 1
  gradient_clip_val: 1
