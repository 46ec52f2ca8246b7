"""Users' own files, as people save them, read as rows. It needs neither torch nor Arrow, so the runtime shares it.

A file becomes a `Table` of rows (`formats`), and its columns get roles (`columns`). `inputs` streams rows to predict.
"""
