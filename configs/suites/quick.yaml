# The three tasks on the synthetic samples, with small models: a tour of the leaderboard in a few minutes.
title: Quick suite
seeds: 3
datasets:
  sample_sentences:
    models: [fasttext, textcnn]
  sample_nli:
    models: [fasttext, textcnn, abcnn3]
  sample_qa:
    models: [fasttext, textcnn, anmm1]
models:
  fasttext:
    set: {model.buckets: 20000, data.batch_size: 64}
  textcnn:
    set: {model.embedding_dim: 32, model.filters: 32, model.optimizer: adam, model.lr: 0.005, trainer.max_epochs: 4}
  abcnn3:
    set: {model.embedding_dim: 32, model.filters: 16, model.blocks: 1, trainer.max_epochs: 3}
  anmm1:
    set: {model.embedding_dim: 32, trainer.max_epochs: 4}
