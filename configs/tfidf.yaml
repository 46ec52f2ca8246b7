# TF-IDF of words and bigrams, with logistic regression. The penalty is chosen on validation.
model:
  class_path: lightning_text.models.TFIDF
data:
  dataset: sample_sentences
  max_length: 5000
trainer:
  max_epochs: 1
