# Hierarchical Attention Network. The paper trains with SGD, which needs many more epochs:
#   --model.optimizer sgd --model.momentum 0.9 --model.lr 0.01 --model.schedule constant
model:
  class_path: lightning_text.models.HAN
  init_args:
    hidden_size: 50
    lr: 0.003
    embedding_lr: 0.001
    schedule: linear
    dropout: 0.2
data:
  dataset: sample_documents
  batch_size: 64
  min_count: 6
  max_length: 2000
trainer:
  max_epochs: 3
  val_check_interval: 0.5
  gradient_clip_val: 5
