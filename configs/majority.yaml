# Predicts the commonest training label, whatever the text.
model:
  class_path: lightning_text.models.Majority
data:
  dataset: sample_sentences
trainer:
  max_epochs: 1
