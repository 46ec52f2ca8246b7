config: configs/ap_cnn.yaml
trials: 6
set:
  data.dataset: wikiqa
  data.vectors: spacy_lg
  trainer.max_epochs: 5
space:
  model.lr: {log: [0.2, 2]}
  model.margin: {log: [0.1, 1]}
  model.freeze_embeddings: {choice: [true, false]}
