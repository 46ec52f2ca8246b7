"""Users' own files, as people save them, read into a `Corpus` or streamed for prediction. No torch here.

A file becomes a `Table` of rows (`formats`), its columns get roles (`columns`), and `assemble` builds the corpus.
"""

from typing import TYPE_CHECKING, Any

from lightning_text.data.readers.inputs import InputRow, read_inputs

if TYPE_CHECKING:
    from lightning_text.data.readers.assemble import corpus_from_tables, read_files

__all__ = ["InputRow", "corpus_from_tables", "read_files", "read_inputs"]


def __getattr__(name: str) -> Any:
    # Lazy, because a corpus needs pyarrow, which packaging/runtime leaves out.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lightning_text.data.readers import assemble

    return getattr(assemble, name)
