# MiniLM, tuned to find a question's answer in a collection. For text that is not English:
#   --model.encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
model:
  class_path: lightning_text.models.Retriever
  init_args:
    optimizer: adamw
    lr: 3.0e-5
    weight_decay: 0.01
    schedule: linear
    warmup: 0.1
data:
  dataset: sample_qa
  batch_size: 32
  bucket: false  # The other answers of a batch serve as wrong ones, so they should be a fair sample.
  max_length: 254
trainer:
  max_epochs: 2
  gradient_clip_val: 1
