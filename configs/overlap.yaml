# Ranks answers by the IDF of the words they share with the question.
model:
  class_path: lightning_text.models.Overlap
data:
  dataset: sample_qa
trainer:
  max_epochs: 1
