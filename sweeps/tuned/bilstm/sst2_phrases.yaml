config: configs/bilstm.yaml
trials: 4
set:
  data.dataset: sst2
  data.phrases: true
  data.vectors: spacy_lg
  model.pooling: last
  data.batch_size: 128
  trainer.max_epochs: 2
  trainer.val_check_interval: 0.5
pruner: {name: median, n_startup_trials: 2}
space:
  model.lr: {log: [1e-3, 6e-3]}
  model.embedding_lr: {log: [3e-4, 8e-3]}
  model.embedding_dropout: {float: [0.2, 0.5], step: 0.1}
