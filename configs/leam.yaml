# Label-embedding attentive model. The paper trains for longer at a constant rate, on the first 305 tokens:
#   --model.lr 0.001 --model.embedding_lr 0.001 --model.schedule constant --data.max_length 305 --trainer.max_epochs 20
model:
  class_path: lightning_text.models.LEAM
  init_args:
    lr: 0.002
    embedding_lr: 0.004
    schedule: linear
data:
  dataset: sample_sentences
  batch_size: 100
  min_batches: 300
  max_length: 1000
trainer:
  max_epochs: 3
