# fastText with bigrams. The paper trains with per-example SGD, which is far slower:
#   --model.optimizer sgd --model.lr 0.25 --data.batch_size 1 --model.embedding_dim 10 --model.min_ngram_count 1
# This recipe suits any number of labels. For two, as in sentiment, smaller steps and every bigram can do better:
#   --model.lr 0.2 --model.eps null --model.min_ngram_count 1
model:
  class_path: lightning_text.models.FastText
  init_args:
    embedding_dim: null
    min_ngram_count: 2
    label_prior: true
    optimizer: adagrad
    lr: 1.0  # Adagrad's first steps are its largest: at 1.5 they can fill a wide table with noise.
    eps: 0.0025  # With a tiny one, a word seen once takes as large a step as the words that decide the label.
    schedule: linear
data:
  dataset: sample_sentences
  batch_size: 512
  min_batches: 150
  eval_batch_size: 1024
  bucket: false
  max_length: 3000
trainer:
  max_epochs: 5
  precision: 32-true
