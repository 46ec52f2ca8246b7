# Every pair classifier, beside a one-text encoder and a small BERT, sized for a CPU.
title: Natural language inference
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.max_epochs: 5
datasets: [sick]
models:
  bilstm_mean:
    config: [configs/bilstm_mean.yaml, configs/narrow/inner_attention.yaml]
  inner_attention:
    config: [configs/inner_attention.yaml, configs/narrow/inner_attention.yaml]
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
    set: {model.optimizer: adam, model.lr: 0.001, model.schedule: linear, trainer.max_epochs: 8}
  bert_small:
    set: {trainer.max_epochs: 2}
pairs:
  bilstm_mean:
    sick: {config: configs/tuned/inner_attention/sick.yaml}
  inner_attention:
    sick: {config: configs/tuned/inner_attention/sick.yaml}
