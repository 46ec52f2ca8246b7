# Recurrent convolutional network. The paper trains with per-example SGD, which is far slower:
#   --model.optimizer sgd --model.lr 0.01 --model.embedding_lr 0.01 --model.schedule constant --data.batch_size 1
#   --model.dropout 0 --model.embedding_dropout 0
model:
  class_path: lightning_text.models.RCNN
  init_args:
    lr: 0.004
    embedding_lr: auto
    pretrained_lr: 0.0005
    schedule: linear
    dropout: 0.3
    embedding_dropout: 0.3
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 64
  max_length: 500
  min_count: auto
  min_batches: auto
  planned_epochs: 8
trainer:
  max_epochs: 8
  gradient_clip_val: 5
