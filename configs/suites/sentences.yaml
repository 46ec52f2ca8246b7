# Every one-text model on two sentence benchmarks. BERT base is slow on a CPU, so it has one seed.
title: Sentence classification
seeds: 3
set:
  data.vectors: spacy_lg
datasets:
  trec:
  sst2:
  # The papers' SST-2 scores come from training on phrases. That is other data, so it has a table of its own.
  sst2_phrases:
    set: {data.dataset: sst2, data.phrases: true}
    models: [textcnn, bilstm]
models:
  fasttext:
  textcnn:
  rnn:
  birnn:
  lstm:
  bilstm:
  gru:
  bigru:
  rcnn:
  seq2seq_attn:
  han:
  transformer:
  elmo:
  leam:
  bilstm_mean:
  inner_attention:
  bert_small:
  bert:
    seeds: 1
pairs:
  textcnn:
    sst2: {config: configs/tuned/textcnn/sst2.yaml}
