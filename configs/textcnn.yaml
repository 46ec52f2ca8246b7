# TextCNN, non-static, with the paper's recipe. Other variants: --model.variant rand, static or multichannel.
model:
  class_path: lightning_text.models.TextCNN
  init_args:
    optimizer: adadelta
    lr: 1.0
    label_prior: true
    pair_norm: true  # The paper has no pair tasks. Without this, their head can saturate.
data:
  dataset: sample_sentences
  batch_size: 50
  max_length: 500
trainer:
  max_epochs: 25
patience: 8
