# Every one-text model on two sentence benchmarks, sized for a CPU. BERT base is slow there, so it has one seed.
title: Sentence classification
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
datasets:
  trec:
    trials: 3
    sweep: sweeps/learning_rate.yaml
    set: {trainer.max_epochs: 8, model.embedding_lr: null}  # Word vectors learn at the rate that is searched.
  sst2:
    set: {trainer.max_epochs: 5}
  # The papers' SST-2 scores come from training on phrases. That is other data, so it has a table of its own.
  sst2_phrases:
    set: {data.dataset: sst2, data.phrases: true}
    models: [textcnn, bilstm]
models:
  fasttext:
    set: {data.batch_size: 64}
  textcnn:
  rnn: &last  # The form that has published scores on these sentences
    set: {model.pooling: last}
  birnn: *last
  lstm: *last
  bilstm: *last
  gru: *last
  bigru: *last
  rcnn:
  seq2seq_attn:
    set: {trainer.max_epochs: 4}
  han:
  transformer:
    config: [configs/transformer.yaml, configs/narrow/transformer.yaml]
  elmo:
    set: {trainer.max_epochs: 3, model.embedding_lr: 0.001}
    trials: 0
  leam:
  bilstm_mean:
    config: [configs/bilstm_mean.yaml, configs/narrow/inner_attention.yaml]
  inner_attention:
    config: [configs/inner_attention.yaml, configs/narrow/inner_attention.yaml]
  frozen_encoder:
  piece_cnn:
  bert_small:
    set: {trainer.max_epochs: 2}
    trials: 0
  student:
    config: configs/piece_cnn.yaml
    teacher: bert_small
    set: {trainer.max_epochs: 6}
    trials: 0
  bert:
    set: {trainer.max_epochs: 2}
    seeds: 1
    trials: 0
pairs:
  textcnn:
    trec: {config: configs/short/textcnn.yaml}
    sst2: {config: configs/tuned/textcnn/sst2.yaml}
    sst2_phrases: {config: configs/tuned/textcnn/sst2_phrases.yaml}
  bilstm:
    sst2_phrases: {config: configs/tuned/bilstm/sst2_phrases.yaml}
