# As many filters as AP-CNN has, a tenth of the paper's, for a CPU.
model:
  init_args:
    filters: 400
