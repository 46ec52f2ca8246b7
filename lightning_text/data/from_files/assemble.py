"""Tables to a `Corpus`: choose the columns and the task, gather the rows, then settle the labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import SPLITS, SUGGESTED, Corpus, Source, part_places
from lightning_text.data.frames import is_stored_table
from lightning_text.data.from_files.collect import Chunks, NotSplits, collect
from lightning_text.data.from_files.label_cells import LabelCells, Labelling
from lightning_text.data.from_files.non_labels import without_non_labels
from lightning_text.data.from_files.number_formats import settle_numbers, unsettled_mark
from lightning_text.data.from_files.score_cells import without_totals
from lightning_text.data.from_files.times import with_times
from lightning_text.errors import UserError
from lightning_text.readers import names
from lightning_text.readers.archives import bare_name
from lightning_text.readers.binary import BATCH_ROWS, arrow_table
from lightning_text.readers.columns import Roles, requested
from lightning_text.readers.folders import tables_at
from lightning_text.readers.label_rules import doubts, truth
from lightning_text.readers.nested import add_nested_columns
from lightning_text.readers.suggestions import GUESS, LABEL
from lightning_text.readers.table import Request, Table, count, listing, quote
from lightning_text.safe_text import printable
from lightning_text.store.migrations import applies
from lightning_text.text.numbers import is_number
from lightning_text.text.schema import LabelType, TaskName

_UNLABELLED = " For text with no labels, use --data.task text."
_UNSCORED_PAIRS = " If each row is a question and a correct answer, use --data.task retrieval."


def read_files(source: Source) -> Corpus:
    """Read a file or folder into the splits that it has itself: a lone file with no split column is all "train"."""
    path, request = Path(source.dataset).expanduser(), _request(source)
    name = path.resolve().name if path.is_dir() else bare_name(path).stem
    return replace(_read(name, lambda notes: tables_at(source.dataset, request, notes), source), private=True)


def corpus_from_tables(name: str, tables: dict[str, pa.Table], source: Source) -> Corpus:
    """Find the columns and labels of Arrow tables, keyed "train", "val" or "test", as for a file."""

    def each() -> Iterator[Table]:
        for split in sorted(tables, key=SPLITS.index):
            arrow = tables[split]
            table = arrow_table(f"{printable(name)} [{split}]", arrow.column_names, arrow.to_batches(BATCH_ROWS))
            table.split = split if len(tables) > 1 or split != "train" else None
            yield table

    return _read(name, lambda notes: each(), source)


def _read(name: str, open_tables: Callable[[list[str]], Iterable[Table]], source: Source) -> Corpus:
    notes: list[str] = []
    try:
        corpus = _assemble(name, open_tables(notes), source, notes, applies("numbered splits", source.version))
    except NotSplits as reason:
        notes = [str(reason)]
        corpus = _assemble(name, open_tables(notes), source, notes, numbered_splits=False)
    return part_places(replace(corpus, notes=list(dict.fromkeys(notes)), reader_version=source.version))


def _request(source: Source) -> Request:
    options = {
        role: getattr(source, f"{role}_column") for role in ("pair", "label", "split", "weight", "group", "time")
    }
    flags = tuple(options.pop("label")) if isinstance(source.label_column, tuple | list) else ()
    if len(flags) == 1:
        options["label"], flags = flags[0], ()
    given = requested(source.text_column, source.feature_columns, **options)
    plain, limit = (source.task or source.fallback_task) == "text", source.max_unpacked_gb
    return Request(
        given,
        flags,
        encoding=source.encoding,
        plain=plain,
        max_unpacked_gb=limit,
        training=True,
        version=source.version,
        decimal_mark=source.decimal_mark,
    )


def _choose(table: Table, source: Source, request: Request, first: Roles | None, numbered_splits: bool) -> Roles:
    """The roles of a table's columns. Later tables must have the roles that the `first` has."""
    roles = Roles(table, request)
    columns, task = roles.columns, source.task
    if applies("verdicts", source.version):
        roles.find_verdict()
    if task in ("classification", "text"):
        if "pair" in columns:
            raise UserError(f"--data.task {task} reads one text. Remove --data.pair_column, or use --data.task nli.")
    elif first is None or "pair" in first.columns:
        required = first is not None or task in ("nli", "qa", "retrieval")
        if roles.find_pair(required) or required:
            if task == "retrieval":
                roles.find("pair", names.TEXT[1])  # Such as "article" or "body"
            roles.need("text")
            roles.need("pair")
    if not table.split:
        roles.find_split(numbered_splits)
    roles.find("text", *names.TEXT)
    if GUESS in table.names and LABEL in table.names and not roles.flags:  # The input's own are not the answers.
        columns.setdefault("label", LABEL)
    if table.arrays and not table.headed and not columns:
        roles.find_by_content()
    if task == "regression" and not roles.flags:
        numeric = {names.key(name) for name in table.names if any(map(is_number, table.values(name)))}
        roles.find("label", *(numeric.intersection(tier) for tier in (*names.LABEL, names.SCORE)))
    if task == "text":
        columns.pop("label", None)
    elif task == "retrieval":
        _find_relevance(roles, first)
    elif not roles.find_label(source.labels or ()) and not _needs_no_label(roles, source):
        roles.find_text(_UNLABELLED)
        roles.need("label", "" if first else _UNSCORED_PAIRS if "pair" in columns else _UNLABELLED)
    roles.find_text()
    if not roles.flags and "label" not in columns and (task or source.fallback_task) == "text":
        columns.pop("pair", None)
    if first and (bool(first.flags) or "label" in first.columns) and not roles.flags:
        roles.need("label")
    if first and set(map(names.key, first.flags)) != set(map(names.key, roles.flags)):
        raise UserError(f"{table.where}: its label columns differ from those of {first.table.where}. Use the same.")
    if "pair" in columns and "label" in columns and task in (None, "regression") and roles.pair_kind() == "qa":
        ranked = all(truth(value) is not None for value in table.values(columns["label"]))
        if not ranked and source.text_column is not None and source.pair_column is None and first is None:
            del columns["pair"]  # The user chose the question, and the labels are not about the answers.
    if "pair" in columns and _pair_task(roles, source) == "qa":
        roles.find("group", *names.QUESTION_ID)
    if first and ("group" in columns) != ("group" in first.columns):
        if "group" in columns:
            del columns["group"]
        else:
            columns["group"] = columns["text"]
    return roles


def _needs_no_label(roles: Roles, source: Source) -> bool:
    """Plain text needs none, and nor do questions with their answers, which are then all taken as correct."""
    if (source.task or source.fallback_task) == "text":
        return True
    return source.task is None and "pair" in roles.columns and _pair_task(roles, source) == "qa"


def _find_relevance(roles: Roles, first: Roles | None) -> None:
    """For a search, a label only marks wrong answers. A column that marks none, such as a category, is not one."""
    if "label" in roles.columns or roles.flags or (first and "label" not in first.columns):
        return
    if roles.find("label", *names.LABEL, names.SCORE):
        marks = [truth(value) for value in roles.table.values(roles.columns["label"])]
        if not first and False not in marks and not all(marks):
            del roles.columns["label"]


def _pair_task(roles: Roles, source: Source) -> TaskName:
    ranks = (source.task or roles.pair_kind() or source.fallback_task) in ("qa", "retrieval")
    return "qa" if ranks else "nli"


def _assemble(name: str, tables: Iterable[Table], source: Source, notes: list[str], numbered_splits: bool) -> Corpus:
    where, cells = printable(source.dataset), LabelCells(source, notes)
    chunks: defaultdict[str, Chunks] = defaultdict(Chunks)
    first: Roles | None = None
    labelled = False
    for table in tables:
        if not table.sample:
            problem = "has a header but no rows" if table.names and not table.fixed else "is empty"
            raise UserError(f"{table.where}: the file {problem}. Add a row for each example, with its text and label.")
        request = replace(_request(source), hints=first.columns if first else {})
        add_nested_columns(table, request)
        if first and labelled and first.hidden_in(table):
            notes.append(
                f"{table.where}: left out, because its columns ({listing(table.names)}) hold no labels. "
                "`lt-run predict --input` can label its rows."
            )
            continue
        roles = _choose(table, source, request, first, numbered_splits)
        if first is None:
            labelled = bool(roles.flags) or "label" in roles.columns
        if not table.fixed and (first is None or roles.columns != first.columns):
            notes.append(f"{table.where}: {roles.describe()}.")
        first = first or roles
        skipped = collect(roles, cells if labelled else None, chunks)
        notes += table.notes + skipped + _header_doubt(roles)
    if first is None:
        raise UserError(f"{where}: the file is empty. Add a row for each example, with its text and label.")
    if not chunks:
        empty = " and ".join(quote(first.columns[role]) for role in ("text", "pair") if role in first.columns)
        raise UserError(f"{first.table.where}: no row has text in {empty}. Fill it in, or set --data.text_column.")
    splits = {split: chunks[split].table() for split in SPLITS if split in chunks}
    if labelled and not any(pc.any(table[SUGGESTED]).as_py() for table in splits.values()):
        splits = {split: table.drop_columns(SUGGESTED) for split, table in splits.items()}
    columns = {} if first.table.fixed else dict(first.columns)
    learns_marks = applies("one number format", source.version)
    marks = settle_numbers(splits, columns, first.table, source, notes) if learns_marks else {}
    if "time" in columns:
        splits = with_times(splits, columns["time"], source.time_format)
    if not labelled and "pair" in columns:
        notes.append("There are no labels, so each row is a question and a correct answer.")
        splits = {split: _all_correct(table) for split, table in splits.items()}
        return Corpus(name, "qa", ["0", "1"], splits, columns=columns, decimal_marks=marks)
    if not labelled:
        return Corpus(name, "text", [], splits, columns=columns, decimal_marks=marks)
    splits = without_non_labels(splits, cells)
    if not any(cells.codes):
        raise UserError(f"{where}: no row has a label. Fill them in, or set --data.label_column.{_UNLABELLED}")

    task = _pair_task(first, source) if "pair" in columns else "classification"
    task = "regression" if cells.are_scores(columns.get("label", "")) else task
    if task == "qa" and source.task is None and not cells.are_binary():
        task = "nli"
        notes.append(f"The labels are not 0 and 1, so the pairs are classified, not ranked.{_UNSCORED_PAIRS}")
    if task == "qa" and "group" not in columns:
        notes.append("Rows with the same question text are the candidates for one question.")
        splits = {split: t.append_column("group", t["text"].cast(pa.string())) for split, t in splits.items()}
    labelling = {"qa": cells.relevance, "regression": cells.scores}.get(task, cells.classes)()
    splits = {split: t for split in splits if len(t := _labelled(splits[split], split, labelling, cells))}
    if task == "regression":
        splits = {split: without_totals(table, notes) for split, table in splits.items()}
        marks["label"] = cells.mark
        if learns_marks and not cells.mark and source.labels is None and str in cells.types:
            notes += unsettled_mark(first.table, columns.get("label", "label"), map(str, cells.codes))
    if source.labels is None and not source.label_list and labelling.names and not labelling.multilabel:
        ids = np.concatenate([table["label"].to_numpy() for table in splits.values()])
        notes += doubts(dict(zip(labelling.names, np.bincount(ids, minlength=len(labelling.names)).tolist())))
    corpus = Corpus(name, task, labelling.names, splits, labelling.multilabel, columns=columns, decimal_marks=marks)
    typed = task in ("classification", "nli") and is_stored_table(source.dataset)
    return replace(corpus, label_type=_label_type(cells)) if typed else corpus


def _all_correct(table: pa.Table) -> pa.Table:
    if "group" not in table.column_names:
        table = table.append_column("group", table["text"].cast(pa.string()))
    return table.append_column("label", pa.array(np.ones(len(table), np.int32)))


def _label_type(cells: LabelCells) -> LabelType:
    """The type that Python gave the labels. The positions in a vector of 0 and 1 are names like any others."""
    types: dict[type, LabelType] = {int: "int", float: "float", bool: "bool"}
    found = cells.types - {type(None)}
    return types.get(found.pop(), "str") if len(found) == 1 and not (cells.flags or cells.not_accepted) else "str"


def _labelled(table: pa.Table, split: str, labelling: Labelling, cells: LabelCells) -> pa.Table:
    """Swap cell codes for label ids, and drop and count the rows that have none."""
    codes = table["label"]
    ids = labelling.ids.take(codes)
    table = table.set_column(table.column_names.index("label"), "label", ids)
    if labelling.multilabel and (bare := pc.sum(pc.equal(pc.list_value_length(ids), 0)).as_py()):
        cells.notes.append(f"Kept {count(bare, 'row')} of {split} with none of the labels.")
    if not ids.null_count:
        return table
    place = cells.by_split[split][codes.filter(ids.is_null())[0].as_py()]
    cells.notes.append(f"Skipped {count(ids.null_count, 'row')} with no label, first at {place}.")
    # Chunk by chunk, so that only those with such rows are copied.
    batches = [batch.drop_null() if batch["label"].null_count else batch for batch in table.to_batches()]
    return pa.Table.from_batches(batches, table.schema)


def _header_doubt(roles: Roles) -> list[str]:
    """With positions and unknown names, only the user can tell a header from a class with one example."""
    table, name = roles.table, roles.columns.get("label")
    if table.headed or name is None or len(table.sample) < 5:
        return []
    (line, top), *rest = table.sample
    if any(row.get(name) == top.get(name) for _, row in rest):
        return []
    return [f"{table.at(line)}: read as an example, though its label is rare. If it is a header, name the columns."]
