import pytest

from lightning_text import UserError
from lightning_text.data import TextDataModule
from lightning_text.readers.label_list import names_in_words, read_label_list
from tests.few_labels.conftest import write


@pytest.mark.parametrize(
    "name", ["0", "-1", "2.5", "LABEL_3", "class 12", "Type B", "B", "C07", "__label__4", "true", "??"]
)
def test_a_code_is_not_a_name(name):
    assert names_in_words([name, "C08", "w2"])[::2] == ["", "w2"]


def test_names_become_words():
    names = ["card_lost", "CardLost", "__label__spam", "sci.space", "退", "tv", "401k", "covid19", "type"]
    words = ["card lost", "Card Lost", "spam", "sci space", "退", "tv", "401k", "covid19", "type"]
    assert names_in_words(names) == words


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        ("labels.csv", "label\nrefund\n\nlate delivery\n", ""),
        ("labels.csv", "refund\nlate delivery\n", ""),
        ("labels.txt", "refund\nlate delivery\n", ""),
        ("labels.csv", "\ufeffCategory;Description\r\n refund ;Money, back\r\nlate delivery;\r\n;\r\n", "Money, back"),
        ("labels.csv", "id,name,description\n1,refund,Money\n2,late delivery,\n", "Money"),
        ("labels.jsonl", '{"label": "refund", "description": "Money"}\n{"label": "late delivery"}\n', "Money"),
    ],
)
def test_lists_as_people_save_them(name, content, description, tmp_path):
    (tmp_path / name).write_text(content, encoding="utf-8")
    found = [label[:2] for label in read_label_list(str(tmp_path / name))]
    assert found == [("refund", description), ("late delivery", "")]


@pytest.mark.parametrize(
    ("content", "rows", "message"),
    [
        ("label\nrefund\n", None, "at least two"),
        ("", None, "at least two"),
        ("label\nrefund\nRefund\n", None, "line 3: 'Refund' repeats line 2"),
        ("label,description\nrefund,a\n,b\n", None, "has no label"),
        ("label\nrefund\nLABEL_1\n", None, "nothing can be learnt about 'LABEL_1'"),
        ("label\nrefund\nlate\n", "text,label\nmoney back,Refunds\n", "Is 'Refunds' meant to be 'refund'"),
        ("label\nrefund\nlate\n", "premise,hypothesis,label\na,b,late\n", "single texts"),
    ],
)
def test_faults_are_named(content, rows, message, tmp_path):
    (tmp_path / "labels.csv").write_text(content)
    (tmp_path / "rows.csv").write_text(rows or "")
    with pytest.raises(UserError, match=message):
        _ = TextDataModule(rows and str(tmp_path / "rows.csv"), labels=str(tmp_path / "labels.csv")).corpus


def test_names_join_a_few_rows_and_nothing_is_held_out(tmp_path):
    (labels := tmp_path / "labels.csv").write_text('label,description\n7,\n"late, lost",Not here\nrefund,\n')
    rows = [{"text": "one", "label": "7"}, {"text": "two", "label": "late, lost"}]
    corpus = TextDataModule(write(tmp_path / "rows.csv", rows), labels=str(labels)).corpus
    assert list(corpus.splits) == ["train"] and corpus.labels == ["7", "late, lost", "refund"]
    texts, ids = ["one", "two", "late, lost", "Not here", "refund"], [0, 1, 1, 1, 2]
    assert corpus.splits["train"].to_pydict() == {"text": texts, "label": ids}
    assert corpus.places["train"]["line"].to_pylist() == [2, 3, 3, 3, 4]


def test_names_are_never_held_out_and_an_edited_list_is_read_again(tmp_path):
    rows = write(
        tmp_path / "rows.csv", [{"text": f"row {row}", "label": ["late", "refund"][row % 2]} for row in range(200)]
    )
    without = TextDataModule(rows).corpus
    for names in (["late", "refund"], ["late", "refund", "spam"]):
        labels = write(tmp_path / "labels.csv", [{"label": name} for name in names])
        splits = TextDataModule(rows, labels=labels).corpus.splits
        assert splits["train"]["text"].to_pylist() == without.splits["train"]["text"].to_pylist() + names
        assert splits["test"] == without.splits["test"] and splits["val"] == without.splits["val"]
    sampled = TextDataModule(rows, labels=labels, max_train_rows=10).corpus.splits["train"]
    assert sampled["text"].to_pylist()[-3:] == names and len(sampled) < 15
