# Scoring how alike two sentences are: classic pair models and two sentence encoders, sized for a CPU.
title: Sentence similarity
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
datasets: [stsb, sick_relatedness]
models:
  bcnn:
  abcnn3:
  ap_cnn:
  esim:
    config: [configs/esim.yaml, configs/narrow/esim.yaml]
  frozen_encoder:
  piece_cnn:
  bert_small:
  student:
    config: configs/piece_cnn.yaml
    teacher: bert_small
    set: {teacher_copies: 3}
