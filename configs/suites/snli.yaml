# The models whose papers report on SNLI, sized for a sample of it on a CPU. full.yaml has their own widths, for GPUs.
# An encoder is slow there, so those rows have one seed.
title: SNLI
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.max_epochs: 2
datasets: [snli]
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
  mwan:
    config: [configs/mwan.yaml, configs/narrow/mwan.yaml]
    set: {data.batch_size: 64}
  frozen_encoder:
    set: {trainer.max_epochs: 8}
    seeds: 1
  bert_small:
    set: {trainer.max_epochs: 1}
    seeds: 1
  student:
    config: configs/piece_cnn.yaml
    teacher: bert_small
    set: {teacher_copies: 1, trainer.max_epochs: 3}
    seeds: 1
