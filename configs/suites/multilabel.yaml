# News stories with several topics each, sized for a CPU. Ninety labels need many steps, so batches are small.
title: Multi-label classification
seeds: 3
bundles: true
set:
  data.vectors: spacy_lg
  data.batch_size: 32
  trainer.max_epochs: 6
datasets: [reuters_r90]
models:
  seq2seq_attn:
    set: {trainer.max_epochs: 4}
  leam:
    set: {model.lr: 0.005, model.embedding_lr: 0.01}
  fasttext:
  textcnn:
    set: {model.optimizer: adam, model.lr: 0.003, model.schedule: linear}
  han:
    set: {model.lr: 0.01, model.embedding_lr: 0.003}
pairs:
  fasttext:
    reuters_r90: {config: configs/tuned/fasttext/reuters_r90.yaml}
