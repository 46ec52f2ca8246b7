# DRCN, for thousands of pairs and few epochs. The paper's recipe, for the whole of SNLI:
#   --model.optimizer rmsprop --model.lr 0.001 --model.schedule plateau --model.warmup 0
#   --model.match_scale 1 --model.embedding_dropout 0.5 --data.max_length 35 --trainer.max_epochs 30
model:
  class_path: lightning_text.models.DRCN
  init_args:
    optimizer: adam
    lr: 0.001
    embedding_lr: auto
    schedule: linear
    warmup: 0.05
    embedding_dropout: 0.2
    match_scale: 20  # The paper has 1.
data:
  dataset: sample_nli
  batch_size: 64
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 4
trainer:
  max_epochs: 4
  gradient_clip_val: 5
