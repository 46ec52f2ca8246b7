config: configs/esim.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [2e-4, 3e-3]}
  model.hidden_size: {int: [100, 300], step: 100}
  model.freeze_embeddings: {choice: [false, true]}
  model.dropout: {float: [0, 0.6], step: 0.1}
  model.embedding_dropout: {float: [0, 0.5], step: 0.1}
