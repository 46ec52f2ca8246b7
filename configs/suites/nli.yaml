# Every pair classifier, beside a one-text encoder and a small BERT.
title: Natural language inference
seeds: 3
set:
  data.vectors: spacy_lg
datasets: [sick]
models: [bilstm_mean, inner_attention, esim, drcn, mwan, bcnn, abcnn1, abcnn2, abcnn3, textcnn, bert_small]
pairs:
  inner_attention:
    sick: {config: configs/tuned/inner_attention/sick.yaml}
  mwan:
    sick: {config: configs/tuned/mwan/sick.yaml}
