# A BiLSTM over ELMo. As it stands, this first pretrains a small biLM on the training split and caches it.
# For AllenAI's weights, or a run of configs/elmo_pretrain.yaml: --model.elmo FOLDER
model:
  class_path: lightning_text.models.ELMo
  init_args:
    elmo: pretrain
    lr: 0.003
    embedding_lr: auto
    pretrained_lr: 0.001
    schedule: linear
    rare_word_dropout: 0.5
data:
  dataset: sample_sentences
  batch_size: 32
  min_count: auto
  min_batches: auto
  planned_epochs: 6
trainer:
  max_epochs: 6
  gradient_clip_val: 5
