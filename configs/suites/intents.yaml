# 150 intents of a voice assistant: classic models, a sentence encoder, and a small model that learns from it.
title: Intent classification
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
datasets: [clinc]
models:
  fasttext:
  textcnn:
    config: [configs/textcnn.yaml, configs/short/textcnn.yaml]
    set: {model.lr: 0.003, trainer.max_epochs: 5}
  bilstm:
    set: {model.lr: 0.005, model.embedding_lr: null, trainer.max_epochs: 5}
  piece_cnn:
  frozen_encoder:
  bert_small:
  student: {config: configs/piece_cnn.yaml, teacher: bert_small}
