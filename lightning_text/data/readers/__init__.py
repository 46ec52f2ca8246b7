"""Users' own files, as people save them, read into a `Corpus` or streamed for prediction. No torch here.

A file becomes a `Table` of rows (`formats`), its columns get roles (`columns`), and `assemble` builds the corpus.
"""

from lightning_text.data.readers.assemble import corpus_from_tables, read_files
from lightning_text.data.readers.inputs import InputRow, read_inputs

__all__ = ["InputRow", "corpus_from_tables", "read_files", "read_inputs"]
