# A small biLM, for any dataset or text file. Give the run folder to --model.elmo afterwards.
# The paper's model, for a GPU and a large corpus:
#   --model.hidden_size 4096 --model.projection_size 512 --model.highways 2 --model.filter_widths [1,2,3,4,5,6,7]
#   --model.filter_counts [32,32,64,128,256,512,1024] --model.optimizer adagrad --model.lr 0.2 --model.eps 1
model:
  class_path: lightning_text.models.ELMoPretraining
  init_args:
    lr: 0.002
    schedule: linear
    warmup: 0.05
data:
  dataset: sample_sentences
  batch_size: 32
  lowercase: false
  min_count: 2
  max_vocabulary: 20000
trainer:
  max_epochs: 4
  gradient_clip_val: 10
