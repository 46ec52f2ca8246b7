# The large benchmarks, whole, for GPUs. It has not been run.
#   lt-run benchmark --config configs/suites/full.yaml --workers 4 --gpus_per_job 1
title: Full benchmarks
seeds: 3
bundles: true
set:
  data.vectors: glove.840B.300d
datasets:
  ag_news: &documents
    models: [fasttext, textcnn, bilstm, rcnn, han, leam, transformer, bert]
  dbpedia: *documents
  yelp_polarity: *documents
  yelp_full: *documents
  yahoo_answers: *documents
  snli: &pairs
    models: [bilstm_mean, inner_attention, esim, drcn, mwan, abcnn3, bert]
  mnli: *pairs
  scitail: *pairs
  quora: *pairs
models: [
  fasttext, textcnn, bilstm, rcnn, han, leam, transformer,
  bilstm_mean, inner_attention, esim, drcn, mwan, abcnn3, bert,
]
