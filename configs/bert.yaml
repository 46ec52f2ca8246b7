# BERT base, fine-tuned as in the paper. It wants a GPU; on a CPU start with configs/bert_small.yaml.
model:
  class_path: lightning_text.models.BERT
  init_args:
    encoder: google-bert/bert-base-uncased
    optimizer: adamw
    lr: 5.0e-5
    weight_decay: 0.01
    schedule: linear
    warmup: 0.1
data:
  dataset: sample_sentences
  batch_size: 32
  max_length: 510
trainer:
  max_epochs: 3
  gradient_clip_val: 1
