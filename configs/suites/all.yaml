# All 30 architectures, side by side on the one benchmark that each of them can do.
title: All models on WikiQA
seeds: 3
set:
  data.vectors: spacy_lg
datasets: [wikiqa]
models: [
  fasttext, textcnn, rnn, birnn, lstm, bilstm, gru, bigru, rcnn, seq2seq_attn, han, transformer, elmo, leam,
  bilstm_mean, inner_attention, esim, drcn, mwan, bcnn, abcnn1, abcnn2, abcnn3,
  ap_cnn, ap_bilstm, qa_cnn, qa_bilstm, anmm1, anmm2, bert_small,
]
