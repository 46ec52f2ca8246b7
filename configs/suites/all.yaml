# All 30 architectures and the frozen encoder, side by side on the one benchmark that each of them can do, sized for a CPU.
title: All models on WikiQA
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.max_epochs: 2
  trainer.val_check_interval: 0.5
datasets:
  wikiqa:
    trials: 3
    sweep: sweeps/learning_rate.yaml
models:
  fasttext:
    set: {data.batch_size: 64}
  textcnn:
    config: [configs/textcnn.yaml, configs/short/textcnn.yaml]
  rnn: &pooled  # Answers are long, and a last state forgets their beginning.
    set: {model.pooling: max}
  birnn: *pooled
  lstm: *pooled
  bilstm: *pooled
  gru: *pooled
  bigru: *pooled
  rcnn:
  seq2seq_attn:
  han:
    set: {data.min_count: 1}
  transformer:
    config: [configs/transformer.yaml, configs/narrow/transformer.yaml]
  elmo:
    set: {model.elmo_steps: 600, trainer.max_epochs: 1}
    trials: 0
  leam:
  bilstm_mean:
    config: [configs/bilstm_mean.yaml, configs/narrow/inner_attention.yaml]
  inner_attention:
    config: [configs/inner_attention.yaml, configs/narrow/inner_attention.yaml]
  esim:
    config: [configs/esim.yaml, configs/narrow/esim.yaml]
  drcn:
    config: [configs/drcn.yaml, configs/narrow/drcn.yaml]
    set: {data.batch_size: 32, trainer.max_epochs: 1}
  mwan:
    config: [configs/mwan.yaml, configs/narrow/mwan.yaml]
    set: {data.batch_size: 32, trainer.max_epochs: 1}
  bcnn:
  abcnn1:
  abcnn2:
  abcnn3:
    set: {model.normalize_attention: true}
  ap_cnn:
    set: {trainer.max_epochs: 5}
  ap_bilstm:
    set: {trainer.max_epochs: 3}
  qa_cnn:
    config: [configs/qa_cnn.yaml, configs/narrow/qa_cnn.yaml]
    set: {trainer.max_epochs: 3}
  qa_bilstm:
    set: {trainer.max_epochs: 3}
  anmm1:
    set: {trainer.max_epochs: 4}
  anmm2:
    set: {trainer.max_epochs: 4}
  frozen_encoder:
  piece_cnn:
  bert_small:  # Drawing three wrong answers for each correct one reads a fraction of the pairs.
    set:
      model.ranking_loss: pairwise
      model.negatives: 3
      model.hardest_negative: false
      model.margin: 1.0
      data.batch_size: 8
      trainer.max_epochs: 1
    trials: 0
