# aNMM-2, for pretrained --data.vectors. The authors sum gradients over 1,000 triples at rate 0.025, which is about:
#   --model.lr 25 --model.weight_decay 0 --model.margin 1 --model.negatives null --trainer.max_epochs 300
model:
  class_path: lightning_text.models.ANMM2
  init_args:
    optimizer: sgd
    lr: 25.0
    embedding_lr: auto
    schedule: linear
    weight_decay: 0.001
    margin: 1.0
    negatives: 20
data:
  dataset: sample_qa
  batch_size: 8
  min_count: auto
  min_batches: auto
  planned_epochs: 8
trainer:
  max_epochs: 8
  val_check_interval: 0.5
patience: null
