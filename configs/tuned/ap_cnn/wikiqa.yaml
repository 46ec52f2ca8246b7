# The best trial of sweeps/tuned/ap_cnn/wikiqa.yaml kept the paper's rate and margin.
data:
  dataset: wikiqa
trainer:
  max_epochs: 5
