# Long documents.
title: Document classification
seeds: 3
set:
  data.vectors: spacy_lg
datasets: [imdb]
models: [han, leam, fasttext, textcnn, rcnn, bigru]
