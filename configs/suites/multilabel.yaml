# News stories with several topics each.
title: Multi-label classification
seeds: 3
set:
  data.vectors: spacy_lg
datasets: [reuters_r90]
models: [seq2seq_attn, leam, fasttext, textcnn, han]
pairs:
  fasttext:
    reuters_r90: {config: configs/tuned/fasttext/reuters_r90.yaml}
