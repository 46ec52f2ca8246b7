"""A request's body as the rows of `lt-run predict --input`, read by the same code."""

import io
from itertools import islice
from pathlib import PurePath

from lightning_text.errors import UserError
from lightning_text.readers.archives import Member, Packed
from lightning_text.readers.columns import column_list
from lightning_text.readers.inputs import InputRow, read_inputs
from lightning_text.runtime.answer_ranks import ranked_in_memory
from lightning_text.runtime.output import Columns
from lightning_text.text.records import Record
from lightning_text.text.schema import TextSchema

SUFFIXES = {
    "application/json": ".json",
    "application/x-ndjson": ".jsonl",
    "application/jsonl": ".jsonl",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "text/plain": ".txt",
}


def read_rows(
    body: bytes, content_type: str, schema: TextSchema, columns: dict[str, str | None], most: int
) -> list[InputRow]:
    """At most `most` rows. `columns` has the options `text_column`, `pair_column` and `group_column`."""
    suffix = SUFFIXES.get(content_type.partition(";")[0].strip().lower())
    if suffix is None:
        raise UserError(f"Set the header Content-Type to one of {', '.join(SUFFIXES)}.")
    # Archives, workbooks and Parquet may unpack to any size, so they stay with `lt-run predict`.
    if b"\0" in body or body.decode(errors="ignore").encode() != body:
        raise UserError("The body is not text in UTF-8. Send it in that encoding, and not compressed.")
    member = Member(len(body), lambda: io.BufferedReader(io.BytesIO(body)))
    file = Packed(PurePath(f"request{suffix}"), len(body), 0, member)
    text, pair, group = (columns[f"{role}_column"] for role in ("text", "pair", "group"))
    rows = read_inputs(
        file,
        pairs=schema.pairs,
        text_column=text and column_list(text),
        pair_column=pair,
        group_column=group,
        hints=schema.columns,
        features=schema.features,
    )
    try:
        return list(islice(rows, most))
    except UserError as error:
        raise UserError(str(error).replace("--data.", "the query parameter ")) from None


def joined(rows: list[InputRow], predictions: list[Record], rank: bool) -> list[Record]:
    predicted, columns = list(zip(rows, predictions)), Columns(quiet=True)
    if rank:
        predicted = ranked_in_memory(predicted)
    return [columns.join(row.fields, prediction) for row, prediction in predicted]
