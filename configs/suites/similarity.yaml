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
  bert_small:
