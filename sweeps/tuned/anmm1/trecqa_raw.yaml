extends: sweeps/anmm1.yaml
trials: 20
set:
  data.dataset: trecqa_raw
  data.vectors: spacy_lg
space:
  model.gate: null
