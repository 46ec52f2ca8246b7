# Which model should I use on my file? One of each family; those that cannot do the file's task are skipped.
#   lt-run benchmark --config configs/suites/general.yaml --data.dataset my.csv
# For English add --data.vectors glove.6B.300d, which helps most when there are few rows.
title: Which model should I use?
seeds: 3
bundles: true
models: [fasttext, textcnn, bilstm, han, esim, ap_cnn, abcnn3, anmm1, bert_small, retriever]
