# Attentive-pooling CNN with the paper's optimiser. The paper draws its negatives from all training answers
# (--model.negative_source all), which is slower and ranks WikiQA's validation answers worse.
model:
  class_path: lightning_text.models.APCNN
  init_args:
    optimizer: sgd
    lr: 1.1
    embedding_lr: auto
    schedule: inverse_epoch
    pair_norm: true  # The paper only ranks. The head for labelled pairs needs these two to learn at its rate.
    head_lr: 0.03
data:
  dataset: sample_qa
  batch_size: 20
  max_length: 200
  min_count: auto
  min_batches: auto
  planned_epochs: 10
trainer:
  max_epochs: 10
  gradient_clip_val: 1  # A ranker's cosine keeps its gradients below this. The head of other tasks diverges without it.
