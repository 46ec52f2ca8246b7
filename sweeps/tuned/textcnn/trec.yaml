config: configs/textcnn.yaml
trials: 10
set:
  data.dataset: trec
  data.vectors: spacy_lg
  data.bucket: false
  model.optimizer: adam
  model.schedule: linear
  trainer.max_epochs: 8
defaults_first: false
space:
  model.lr: {log: [7e-4, 4e-3]}
  model.embedding_lr: {log: [3e-4, 1e-2]}
  model.embedding_dropout: {float: [0, 0.4], step: 0.1}
