# Label-embedding attentive model. The paper trains for longer at a constant rate, on the first 305 tokens:
#   --model.lr 0.001 --model.embedding_lr 0.001 --model.schedule constant --data.max_length 305 --trainer.max_epochs 20
model:
  class_path: lightning_text.models.LEAM
  init_args:
    lr: 0.002
    embedding_lr: auto
    pretrained_lr: 0.004
    schedule: linear
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 100
  max_length: 1000
  min_count: auto
  min_batches: auto
  planned_epochs: 3
trainer:
  max_epochs: 3
