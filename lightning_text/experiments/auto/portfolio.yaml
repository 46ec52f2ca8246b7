# What `lt-run auto` trains, in this order. docs/auto.md explains the keys.
# Given under two passes, deep encoders scored far below bert_small on validation, hence their min_passes.
# Speeds are first guesses for one core of an AMD EPYC with bf16. They decide only whether to sample the rows.

# A baseline, so that there is a usable model within seconds
- {config: similarities, tokens_per_second: 200000}
- {config: bm25, tokens_per_second: 500000}
- {config: tfidf, tokens_per_second: 40000}

# The teacher starts early, because its students wait for it.
- config: bert_few
  tasks: [classification]
  max_rows_per_label: 30
  instead_of: [bert_small]
  <<: &small {vocabulary: english, share: 0.4, tokens_per_second: 4000, start_seconds: 10}
- name: bert_few_deep
  config: bert_few
  set: {model.encoder: sentence-transformers/all-MiniLM-L12-v2}
  tasks: [classification]
  max_rows_per_label: 30
  instead_of: [bert_medium]
  <<: &deep {vocabulary: english, share: 0.6, tokens_per_second: 2000, start_seconds: 15, min_passes: 2}
- config: bert_small
  tasks: &not_ranking [classification, multilabel, regression, nli, paraphrase, pair_regression]
  set: {data.min_batches: 40}
  <<: *small
- config: bert_reranker
  tasks: [qa]
  tokens_per_second: 8000  # It skips most of the wrong answers.
  <<: *small
- {config: retriever, <<: *small}
- config: bert_multilingual
  tasks: &not_search [classification, multilabel, regression, nli, paraphrase, pair_regression, qa]
  set: {data.min_batches: 40}
  <<: &multilingual {vocabulary: multilingual, share: 0.5, tokens_per_second: 2400, start_seconds: 20}
- name: retriever_multilingual
  config: retriever
  set: &any_language {model.encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  <<: *multilingual

# Models that are quick to train
- config: frozen_encoder
  tasks: *not_search
  <<: &frozen {vocabulary: english, frozen: true, tokens_per_second: 10000, start_seconds: 10}
- name: frozen_retriever
  config: retriever
  # One step that changes nothing. Validation still chooses the weight of BM25.
  set: &untrained {model.lr: 0.0, trainer.max_epochs: 1, trainer.limit_train_batches: 1}
  <<: *frozen
- {config: piece_cnn, tasks: *not_search, <<: &pieces {vocabulary: english, tokens_per_second: 12000, start_seconds: 6}}
- name: piece_cnn_multilingual
  config: piece_cnn
  set: *any_language
  <<: &multilingual_pieces {vocabulary: multilingual, tokens_per_second: 12000, start_seconds: 20}
- name: frozen_multilingual
  config: frozen_encoder
  tasks: *not_search
  set: *any_language
  <<: &frozen_multilingual {vocabulary: multilingual, frozen: true, tokens_per_second: 5000, start_seconds: 20}
- name: frozen_retriever_multilingual
  config: retriever
  set: {<<: [*untrained, *any_language]}
  <<: *frozen_multilingual

# Students
- config: pruned_bert
  teachers: [bert_few, bert_small, bert_reranker, bert_multilingual, frozen_encoder, frozen_multilingual]
  <<: &pruned {share: 0.4, tokens_per_second: 5000, start_seconds: 12}

# Twice the depth of bert_small. It also makes other mistakes, which helps an ensemble.
- name: bert_medium
  config: bert_small
  tasks: *not_ranking
  set: {model.encoder: intfloat/e5-small-v2, data.min_batches: 40}
  <<: *deep

- name: bert_reranker_deep
  config: bert_reranker
  tasks: [qa]
  set: {model.encoder: cross-encoder/ms-marco-MiniLM-L12-v2}
  tokens_per_second: 4000
  <<: *deep

- {name: pruned_medium, config: pruned_bert, teachers: [bert_few_deep, bert_medium, bert_reranker_deep], <<: *pruned}

- name: piece_cnn_student
  config: piece_cnn
  set: {model.dropout: 0.1, model.embedding_dropout: 0.0}  # Augmentation already regularises.
  teachers: [bert_few, bert_few_deep, bert_small, bert_reranker, bert_medium, frozen_encoder, similarities, tfidf]
  copies: 30
  share: 0.25
  min_passes: 1
  <<: *pieces
- name: piece_cnn_multilingual_student
  config: piece_cnn
  set: *any_language
  teachers: [bert_multilingual, frozen_multilingual, similarities, tfidf]
  copies: 30
  share: 0.25
  min_passes: 1
  <<: *multilingual_pieces

# With time left: models that read no word pieces, and then larger encoders
- {config: fasttext, tasks: &texts [classification, multilabel, regression], tokens_per_second: 300000}
- {config: textcnn, tasks: *texts, tokens_per_second: 20000}
- {config: bcnn, tasks: [nli, paraphrase, pair_regression, qa], tokens_per_second: 30000}
- name: frozen_mpnet
  config: frozen_encoder
  tasks: *not_search
  set: {model.encoder: sentence-transformers/all-mpnet-base-v2}
  frozen: true
  tokens_per_second: 1500
  <<: &large {vocabulary: english, share: 0.6, start_seconds: 30, min_passes: 1}
- name: bert_mpnet
  config: bert_small
  tasks: *not_ranking
  set: {model.encoder: sentence-transformers/all-mpnet-base-v2, model.lr: 4.0e-5, data.min_batches: 40}
  tokens_per_second: 550
  min_passes: 2
  <<: *large
