# Long documents, sized for a CPU. With no dropout on word vectors, the first layer runs once per distinct word.
title: Document classification
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.max_epochs: 2
datasets: [imdb]
models:
  han:
  leam:
    set: {trainer.max_epochs: 3}
  fasttext:
    set: {trainer.max_epochs: 5}
  textcnn:
    set: {model.optimizer: adam, model.lr: 0.002, model.embedding_lr: 0.001, model.schedule: linear}
  rcnn:
    set: {model.embedding_dropout: 0.0}
  bigru:
    set: {model.embedding_dropout: 0.0}
