# TextCNN, non-static, with the paper's recipe. Other variants: --model.variant rand, static or multichannel.
model:
  class_path: lightning_text.models.TextCNN
  init_args:
    optimizer: adadelta
    lr: 1.0
    embedding_lr: auto
    label_prior: true
    pair_norm: true  # The paper has no pair tasks. Without this, their head can saturate.
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 50
  max_length: 500
  min_count: auto
  min_batches: auto
  planned_epochs: 25
trainer:
  max_epochs: 25
patience: 8
