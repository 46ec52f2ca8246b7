# Multiway Attention Network, without the ELMo input that the paper's scores include.
# The paper trains with Adadelta, which needs many more epochs:
#   --model.optimizer adadelta --model.lr 1 --model.schedule constant --model.warmup 0
#   --model.dropout 0.2 --model.embedding_dropout 0.2
model:
  class_path: lightning_text.models.MwAN
  init_args:
    optimizer: adam
    lr: 0.001
    embedding_lr: auto
    schedule: linear
    warmup: 0.05
    dropout: 0.1
    embedding_dropout: 0.0
data:
  dataset: sample_nli
  batch_size: 32
  max_length: 200
  min_count: auto
  min_batches: 250  # Learning to align words takes more steps than auto gives.
trainer:
  max_epochs: 3
  gradient_clip_val: 5
