config: configs/piece_cnn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 15
space:
  model.lr: {log: [3e-4, 1e-2]}
  model.weight_decay: {log: [1e-3, 0.5]}
  model.dropout: {choice: [0.1, 0.3, 0.5]}
  model.embedding_dropout: {choice: [0.0, 0.1, 0.3]}
  model.freeze_embeddings: {choice: [true, false]}
