"""The `--data.*` options that say how to read the data of a comparison. The command's help needs no torch."""

COLUMN_OPTIONS = ("text_column", "pair_column", "label_column", "group_column", "split_column", "feature_columns")
DATA_OPTIONS = (*COLUMN_OPTIONS, "label_delimiter", "encoding", "decimal_mark")
