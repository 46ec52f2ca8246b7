# TF-IDF of words, bigrams and character 1-5-grams, with a linear SVM. The penalty is chosen on validation.
model:
  class_path: lightning_text.models.TFIDF
  init_args:
    character_ngrams: 5
    classifier: svm
    c: [0.1, 0.3, 1.0]
    balance: 0.6
    max_weights: 40000000
data:
  dataset: sample_sentences
  max_length: 5000
trainer:
  max_epochs: 1
