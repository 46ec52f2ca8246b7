# Searches a collection by the words that its answers share with the question.
model:
  class_path: lightning_text.models.BM25
data:
  dataset: sample_qa
trainer:
  max_epochs: 1
