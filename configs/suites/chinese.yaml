# Chinese news titles, read as characters, with no pretrained vectors.
title: Chinese classification
seeds: 3
datasets: [thucnews]
models: [fasttext, textcnn, bilstm, rcnn, transformer]
