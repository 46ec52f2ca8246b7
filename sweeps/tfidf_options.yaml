# Suites leave the TF-IDF baseline untuned. `lt-run auto` searches this space where TF-IDF is the model to beat.
config: configs/tfidf.yaml
metric: auto
sampler: tpe
pruner: none
trials: 15
space:
  model.c: {log: [0.05, 3]}
  model.character_ngrams: {int: [3, 6]}
  model.bigrams: {choice: [true, false]}
  model.balance: {float: [0, 1], step: 0.2}
