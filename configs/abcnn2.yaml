# ABCNN-2. The task chooses the filter width and the features. The paper's optimiser for WikiQA is:
#   --model.optimizer adagrad --model.lr 0.06 --model.weight_decay 0.0012
model:
  class_path: lightning_text.models.ABCNN2
  init_args:
    lr: 0.001
    embedding_lr: auto
data:
  dataset: sample_nli
  batch_size: 64
  min_count: auto
  min_batches: auto
  planned_epochs: 5
trainer:
  max_epochs: 5
  val_check_interval: 0.5
