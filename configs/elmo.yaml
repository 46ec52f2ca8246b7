# A BiLSTM over ELMo. As it stands, this first pretrains a small biLM on the training split and caches it.
# For AllenAI's weights, or a run of configs/elmo_pretrain.yaml: --model.elmo FOLDER
model:
  class_path: lightning_text.models.ELMo
  init_args:
    elmo: pretrain
    lr: 0.003
    embedding_lr: 0.001
    schedule: linear
data:
  dataset: sample_sentences
  batch_size: 32
trainer:
  max_epochs: 6
  gradient_clip_val: 5
