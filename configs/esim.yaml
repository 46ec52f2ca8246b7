# ESIM, for thousands of pairs and few epochs. The paper's recipe, for the whole of SNLI:
#   --model.lr 0.0004 --model.schedule constant --model.warmup 0 --model.dropout 0.5 --model.embedding_dropout 0.5
model:
  class_path: lightning_text.models.ESIM
  init_args:
    lr: 0.001
    embedding_lr: auto
    schedule: linear
    warmup: 0.05
    dropout: 0.2
    embedding_dropout: 0.0
data:
  dataset: sample_nli
  batch_size: 32
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 4
trainer:
  max_epochs: 4
  gradient_clip_val: 5
