# The answer rankers, sized for a CPU.
title: Answer selection
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  trainer.val_check_interval: 0.5
datasets: [trecqa_raw]
models:
  ap_cnn:
    set: {trainer.max_epochs: 4}
  ap_bilstm:
    set: {trainer.max_epochs: 4}
  qa_cnn:
    set: {trainer.max_epochs: 4}
  qa_bilstm:
    set: {trainer.max_epochs: 4}
  anmm1:
  anmm2:
  abcnn3:
    set: {trainer.max_epochs: 2}
  drcn:
    config: [configs/drcn.yaml, configs/narrow/drcn.yaml]
    set: {trainer.max_epochs: 2}
  bert_small:  # Drawing three wrong answers for each correct one reads a fraction of the pairs.
    set:
      model.ranking_loss: pairwise
      model.negatives: 3
      model.hardest_negative: false
      model.margin: 1.0
      data.batch_size: 8
      trainer.max_epochs: 2
