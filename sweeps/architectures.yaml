# Which encoder suits the data? Each runs once with its own recipe, then the sampler spends the rest of the budget.
metric: auto
sampler: tpe
pruner: {name: median, n_warmup_steps: 4}  # Recipes differ in how fast they start.
trials: 40
set:
  data.dataset: sample_sentences
space:
  config:
    choice:
      - configs/textcnn.yaml
      - configs/bilstm.yaml
      - configs/rcnn.yaml
      - configs/leam.yaml
      - configs/transformer.yaml
      - configs/fasttext.yaml
  model.lr:
    - {log: [0.3, 3], when: {config: configs/textcnn.yaml}}  # Adadelta
    - {log: [1e-4, 2e-3], when: {config: configs/transformer.yaml}}
    - {log: [0.2, 4], when: {config: configs/fasttext.yaml}}
    - {log: [3e-4, 1e-2]}
  model.dropout:
    float: [0, 0.6]
    step: 0.1
    when: {config: [configs/textcnn.yaml, configs/bilstm.yaml, configs/rcnn.yaml, configs/leam.yaml]}
  model.filters: {int: [50, 200], step: 50, when: {config: configs/textcnn.yaml}}
  model.pooling: {choice: [last, mean, max], when: {config: configs/bilstm.yaml}}
  model.layers: {int: [1, 3], when: {config: configs/transformer.yaml}}
