# Thai social media, which has no spaces between words: models that start from nothing, and a multilingual encoder.
title: Thai sentiment
seeds: 3
bundles: true
datasets: [wisesight]
models:
  fasttext:
  textcnn:
    config: [configs/textcnn.yaml, configs/short/textcnn.yaml]
    set: {model.lr: 0.002, model.embedding_lr: 0.005, trainer.max_epochs: 3}
  frozen_encoder:
    set: &multilingual
      model.encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
      data.max_length: 126
    seeds: 1  # Reading every text through twelve layers is slow on a CPU.
  piece_cnn:
    set: {<<: *multilingual, trainer.max_epochs: 3}
  student:  # TF-IDF is the better teacher here, and the quicker one.
    config: configs/piece_cnn.yaml
    teacher: tfidf
    set: {<<: *multilingual, trainer.max_epochs: 3, teacher_copies: 1}
  tfidf:
