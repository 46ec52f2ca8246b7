config: configs/textcnn.yaml
trials: 5
set:
  data.dataset: sst2
  data.phrases: true
  data.vectors: spacy_lg
  data.bucket: false
  data.batch_size: 128
  model.optimizer: adam
  model.schedule: linear
  trainer.max_epochs: 2
  trainer.val_check_interval: 0.5
defaults_first: false
pruner: {name: median, n_startup_trials: 2}
space:
  model.lr: {log: [5e-4, 3e-3]}
  model.embedding_lr: {log: [1e-4, 5e-3]}
  model.embedding_dropout: {float: [0.1, 0.5], step: 0.1}
