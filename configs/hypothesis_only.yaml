# TF-IDF on the hypothesis alone. A model that does not beat it has not learnt to use the premise.
model:
  class_path: lightning_text.models.HypothesisOnly
data:
  dataset: sample_nli
trainer:
  max_epochs: 1
