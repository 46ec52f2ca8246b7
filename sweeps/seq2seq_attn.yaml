config: configs/seq2seq_attn.yaml
metric: auto
sampler: tpe
pruner: median
trials: 20
space:
  model.lr: {log: [5e-4, 1e-2]}
  model.embedding_lr: {log: [1e-4, 4e-2]}
  model.hidden_size: {int: [50, 200], step: 50}
  model.style: {choice: [bahdanau, luong]}
  model.dropout: {float: [0, 0.6], step: 0.1}
