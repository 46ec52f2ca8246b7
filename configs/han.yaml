# Hierarchical Attention Network. The paper trains with SGD, which needs many more epochs:
#   --model.optimizer sgd --model.momentum 0.9 --model.lr 0.01 --model.schedule constant
model:
  class_path: lightning_text.models.HAN
  init_args:
    hidden_size: 50
    lr: 0.003
    embedding_lr: auto
    pretrained_lr: 0.001
    schedule: linear
    dropout: 0.2
    rare_word_dropout: 0.5
data:
  dataset: sample_documents
  batch_size: 64
  max_length: 2000
  min_count: auto
  min_batches: auto
  planned_epochs: 3
trainer:
  max_epochs: 3
  val_check_interval: 0.5
  gradient_clip_val: 5
