# The answer rankers.
title: Answer selection
seeds: 3
set:
  data.vectors: spacy_lg
datasets: [trecqa_raw]
models: [ap_cnn, ap_bilstm, qa_cnn, qa_bilstm, anmm1, anmm2, abcnn3, drcn, bert_small]
