import csv
import gzip
import io
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.from_files.assemble import read_files
from lightning_text.errors import UserError
from lightning_text.readers.inputs import read_inputs


def to_bytes(form, rows):
    """Rows (the first is the header) as the usual library for `form` writes them."""
    records = [dict(zip(rows[0], row)) for row in rows[1:]]
    buffer, text = io.BytesIO(), io.StringIO()
    if form.endswith(".gz"):
        return gzip.compress(to_bytes(form.removesuffix(".gz"), rows))
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), buffer)
    elif form == "xlsx":
        import openpyxl

        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(buffer)
    elif form == "json":
        json.dump(records, text, indent=1)
    elif form == "jsonl":
        text.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    else:
        csv.writer(text, delimiter={"csv": ",", "tsv": "\t"}[form]).writerows(rows)
    return buffer.getvalue() or text.getvalue().encode()


class Files:
    """Writes a file, then reads it as training or prediction would."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, content, name="data.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = to_bytes(path.name.partition(".")[2], content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, content, name="data.csv", **options):
        if isinstance(content, dict):
            for inner, each in content.items():
                self.write(each, f"folder/{inner}")
            return read_files(Source(str(self.folder / "folder"), **options))
        return read_files(Source(str(self.write(content, name)), **options))

    def rows(self, content, name="data.csv", **options):
        return self.named(self.read(content, name, **options))

    def error(self, content, name="data.csv", **options):
        with pytest.raises(UserError) as caught:
            self.read(content, name, **options)
        return str(caught.value).replace(f"{self.folder}/", "")

    def inputs(self, content, name="data.csv", pairs=False, **options):
        return list(read_inputs(str(self.write(content, name)), pairs=pairs, **options))

    def notes(self, corpus):
        return "\n".join(corpus.notes).replace(f"{self.folder}/", "")

    @staticmethod
    def named(corpus, split="train"):
        """A split's rows as tuples, with label names in place of ids."""
        rows = corpus.splits[split].to_pylist()
        for row in rows if corpus.labels else ():
            row["label"] = (
                [corpus.labels[i] for i in row["label"]] if corpus.multilabel else corpus.labels[row["label"]]
            )
        return [tuple(row.values()) for row in rows]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def pipe(monkeypatch):
    """Put bytes on standard input; returns the stream, to see how much of it was read."""

    def feed(data):
        stream = io.BytesIO(data)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
        return stream

    return feed
