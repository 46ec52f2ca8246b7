config: configs/abcnn3.yaml
trials: 10
set:
  data.dataset: wikiqa
  data.vectors: spacy_lg
  trainer.max_epochs: 3
  data.batch_size: 64
space:
  model.optimizer: {choice: [adam, adagrad]}
  model.lr:
    - {log: [1e-4, 2e-3], when: {model.optimizer: adam}}
    - {log: [0.005, 0.08], when: {model.optimizer: adagrad}}
  model.weight_decay: {log: [1e-4, 1e-2]}
  model.blocks: {choice: [1, 2]}
