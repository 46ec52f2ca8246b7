# ruff: noqa: F401, F811 (fixtures are imported by name)
import gzip
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest

from lightning_text.data import vectors
from lightning_text.data.vectors import load_vectors
from lightning_text.errors import UserError
from tests.data.loopback import data_dir, offline
from tests.data.test_download import archive

WORDS = ["the", "#", "42", "naïve", "中文", *(f"w{i}" for i in range(4200))]  # More than one parsing block.
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype("<f4")
HEADER = f"{len(WORDS)} 3\n".encode()


def text(end="\n", gap=" "):
    return "".join(gap.join([word, *map(str, row)]) + end for word, row in zip(WORDS, MATRIX)).encode()


def binary(end):
    return HEADER + b"".join(word.encode() + b" " + row.tobytes() + end for word, row in zip(WORDS, MATRIX))


FORMS = {
    "glove": text,
    "windows": lambda: b"\xef\xbb\xbf" + text("\r\n") + b"\r\n",
    "tabs": lambda: text(gap="\t"),
    "word2vec": lambda: HEADER + text(),
    "fasttext": lambda: HEADER + text(" \n"),
    "binary": lambda: binary(b"\n"),
    "binary without line ends": lambda: binary(b""),
}


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda body: archive("zip", {"a.vec": body})], ids=["plain", "gzip", "zip"]
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, pack, data_dir):
    loaded = load_vectors(str(data_dir("mine.vec", pack(FORMS[form]()))))
    assert (loaded.name, loaded.words) == ("mine.vec", WORDS)
    assert isinstance(loaded.matrix, np.memmap) and loaded.matrix.dtype == np.float32
    np.testing.assert_array_equal(loaded.matrix, MATRIX)


def test_repeats_and_entries_with_whitespace_are_left_out(data_dir):
    loaded = load_vectors(str(data_dir("v.txt", "a 1 2\n. . . 3 4\nb\xa0c 5 6\na 7 8\n  0 0\nd 9 10\n")))
    assert (loaded.words, loaded.matrix.tolist()) == (["a", "d"], [[1, 2], [9, 10]])


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("phrase", ["route 66", "web 2.0", "new york"])
def test_a_phrase_is_left_out_wherever_it_stands(phrase, place, data_dir):
    lines = ["great 0.25 0.5 0.75\n", "awful 1.25 1.5 1.75\n"]
    lines.insert(place, f"{phrase} 0.41 0.52 0.63\n")
    loaded = load_vectors(str(data_dir("v.txt", "".join(lines))))
    assert (loaded.words, loaded.matrix[:, 0].tolist()) == (["great", "awful"], [0.25, 1.25])


def test_parsed_once_until_the_file_changes(data_dir, monkeypatch):
    path = str(data_dir("v.txt", "a 1 2\n"))
    load_vectors(path).matrix[0] = 0
    with monkeypatch.context() as patch:
        patch.delattr(vectors, "read_blocks")
        assert load_vectors(path).matrix.tolist() == [[1, 2]]
    data_dir("v.txt", "b 1 2 3\n")
    assert load_vectors(path).words == ["b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1"),
        (b"text,label\nhello,1\n", "line 1"),
        (b"a 1 2\nb 1\n", "line 2"),
        (b"a 1 2\n\nb 1 2 3\n", "line 3"),
        (b"a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2"),
        (b"a 1 2\nb 1 x\n", "line 2"),
        (b"a 1 2\nb 1 nan\n", "line 2"),
        (b"2 3\na 1 2\nb 1 2 3\n", "line 2"),
        (b"3 2\na 1 2\n", "promises 3 words"),
        (b"0 2\n", "no word vectors"),
        (binary(b"\n")[:40], "ends in entry 3"),
        (gzip.compress(text())[:200], "Could not read"),
        (b"\xba\x16\x4f\x2f....", r"fastText \.bin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_files_say_where(content, message, data_dir):
    with pytest.raises(UserError, match=message):
        load_vectors(str(data_dir("v.txt", content)))


def test_names_are_found_in_the_data_folder_or_explained(data_dir):
    data_dir("vectors/glove.6B.50d.txt.gz", gzip.compress(b"a 1 2\n"))
    assert load_vectors("glove.6B.50d").name == "glove.6B.50d"
    with pytest.raises(UserError, match=r"(?s)vectors:.*glove\.840B\.300d\.txt.*glove\.840B\.300d\.zip"):
        load_vectors("glove.840B.300d")
    with pytest.raises(UserError, match=r"Did you mean glove\.6B\.300d"):
        load_vectors("glove.6b.300d")


def test_spacy_lg_falls_back_to_the_installed_model(data_dir, monkeypatch):
    table = SimpleNamespace(key2row={7: 1, 8: 0, 9: 1}, data=np.array([[1.0, 2.0], [3.0, 4.0]]))
    model = SimpleNamespace(vocab=SimpleNamespace(vectors=table, strings={7: "cat", 8: "the", 9: "Cat"}))
    spec = ModuleSpec("en_core_web_lg", None, origin=str(data_dir("model.py", "")))
    monkeypatch.setitem(sys.modules, "en_core_web_lg", SimpleNamespace(__spec__=spec, load=lambda: model))
    loaded = load_vectors("spacy_lg")
    assert (loaded.words, loaded.matrix[:, 0].tolist()) == (["the", "cat", "Cat"], [1, 3, 3])
    data_dir("vectors/spacy_lg.300d.txt", "mine 1 2\n")
    assert load_vectors("spacy_lg").words == ["mine"]


@pytest.mark.slow
def test_the_real_spacy_table(benchmarks):
    loaded = load_vectors("spacy_lg")
    assert loaded.matrix.shape == (85323, 300) and loaded.words[:2] == ["the", ","]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["wordpiece", "byte-level"])
def test_an_encoder_gives_its_whole_words(scheme, tmp_path):
    import transformers

    if scheme == "wordpiece":
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]", "a", "##s", "at"]
        tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    else:
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", "Ġa", "t", "Ġat", "a"]
        vocab = {token: i for i, token in enumerate(tokens)}
        tokenizer = transformers.RobertaTokenizer(vocab=vocab, merges=[("Ġ", "a"), ("Ġa", "t")])
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes))
    model.save_pretrained(tmp_path / "tiny")
    tokenizer.save_pretrained(tmp_path / "tiny")
    loaded = load_vectors(f"hf:{tmp_path / 'tiny'}")
    assert (loaded.name, loaded.words) == ("hf:tiny", ["a", "at"])
    np.testing.assert_array_equal(loaded.matrix, model.get_input_embeddings().weight.detach().numpy()[[6, 8]])
