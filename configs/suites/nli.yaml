# Every pair classifier, beside a one-text encoder and a small BERT, sized for a CPU.
title: Natural language inference
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.max_epochs: 5
datasets:
  sick:
    trials: 3
    sweep: sweeps/learning_rate.yaml
models:
  bilstm_mean:  # Both delete the words that a pair shares, as their paper's best models do.
    config: [configs/bilstm_mean.yaml, configs/narrow/inner_attention.yaml]
    set: {model.differentiate_inputs: true}
  inner_attention:
    config: [configs/inner_attention.yaml, configs/narrow/inner_attention.yaml]
    set: {model.differentiate_inputs: true}
  esim:
    config: [configs/esim.yaml, configs/narrow/esim.yaml]
  drcn:
    config: [configs/drcn.yaml, configs/narrow/drcn.yaml]
    set: {data.batch_size: 32}
  mwan:
    config: [configs/mwan.yaml, configs/narrow/mwan.yaml]
    set: {trainer.max_epochs: 4}
  bcnn:
  abcnn1:
  abcnn2:
  abcnn3:
  textcnn:
    config: [configs/textcnn.yaml, configs/short/textcnn.yaml]
    set: {trainer.max_epochs: 8}
  frozen_encoder:
    set: {trainer.max_epochs: 8}
  bert_small:
    set: {trainer.max_epochs: 2}
    trials: 0
  student:
    config: configs/piece_cnn.yaml
    teacher: bert_small
    set: {teacher_copies: 3}
    trials: 0
