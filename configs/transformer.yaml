# A small Transformer encoder. The paper's base model and schedule need far more data:
#   --model.layers 6 --model.hidden_size 512 --model.embedding_dim 512 --model.heads 8 --model.feedforward_size 2048
#   --model.schedule inverse_sqrt --model.warmup 4000 --model.lr 0.0007
model:
  class_path: lightning_text.models.Transformer
  init_args:
    layers: 2
    hidden_size: 256
    embedding_dim: 256
    heads: 4
    feedforward_size: 1024
    lr: 0.0005
    embedding_lr: auto
    betas: [0.9, 0.98]
    eps: 1.0e-9
    schedule: linear
    warmup: 0.1
    label_smoothing: 0.1
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 32
  max_length: 400
  min_count: auto
  min_batches: auto
  planned_epochs: 6
trainer:
  max_epochs: 6
  gradient_clip_val: 1
