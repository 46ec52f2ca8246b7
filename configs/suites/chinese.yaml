# Chinese news titles, read as characters, sized for a CPU. Vectors start at random, so they learn at a higher rate.
title: Chinese classification
seeds: 3
bundles: true
set:
  data.batch_size: 128
  trainer.max_epochs: 5
datasets: [thucnews]
models:
  fasttext:
  textcnn:
    set: {model.optimizer: adam, model.lr: 0.002, model.embedding_lr: 0.005, model.schedule: linear}
  bilstm:
    set: {model.embedding_lr: 0.005, model.embedding_dropout: 0.0}
  rcnn:
    set: {model.embedding_lr: 0.005}
  transformer:
    config: [configs/transformer.yaml, configs/narrow/transformer.yaml]
    set: {model.embedding_lr: 0.005}
