# Max-pooled BiLSTM. The paper's recipe, which needs many more epochs:
#   --model.optimizer sgd --model.lr 1.1 --model.schedule inverse_epoch --model.negative_source all
#   --model.freeze_embeddings false
model:
  class_path: lightning_text.models.QABiLSTM
  init_args:
    lr: 0.001
    embedding_lr: auto
    freeze_embeddings: true
data:
  dataset: sample_qa
  batch_size: 20
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 8
trainer:
  max_epochs: 8
