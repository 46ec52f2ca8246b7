# Inner-attention BiLSTM. The paper's best SNLI score adds --model.differentiate_inputs true.
model:
  class_path: lightning_text.models.InnerAttention
  init_args:
    optimizer: rmsprop
    lr: 0.001
    embedding_lr: auto
data:
  dataset: sample_nli
  batch_size: 128
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 12
trainer:
  max_epochs: 12
  gradient_clip_val: 5
