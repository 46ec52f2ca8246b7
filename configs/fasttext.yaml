# fastText with bigrams. The paper trains with per-example SGD, which is far slower:
#   --model.optimizer sgd --model.lr 0.25 --data.batch_size 1
model:
  class_path: lightning_text.models.FastText
  init_args:
    optimizer: adagrad
    lr: 0.2
    schedule: linear
data:
  dataset: sample_sentences
  batch_size: 512
  eval_batch_size: 1024
  bucket: false
  max_length: 3000
trainer:
  max_epochs: 5
  precision: 32-true
