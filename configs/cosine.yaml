# Scores a pair by the cosine of its texts' TF-IDF vectors.
model:
  class_path: lightning_text.models.Cosine
data:
  dataset: sample_similarity
trainer:
  max_epochs: 1
