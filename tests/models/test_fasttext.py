from collections import Counter

import numpy as np
import pytest
import torch

from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.layers.embedding import Table
from lightning_text.models.fasttext import FastText
from lightning_text.models.parts.fasttext_huffman import HierarchicalSoftmax, huffman_paths
from lightning_text.ops.bags import sum_bags
from lightning_text.text.lexicon import fnv1a
from lightning_text.text.ngrams import character_ngrams, word_ngrams
from lightning_text.text.scripts import fold_case
from lightning_text.text.tokenizer import NEWEST_VERSION
from tests.support import WORDS, built

NEW = ["", WORDS[0], f"xqz {WORDS[3]} Café naïve", "很好 𝒳y İ", f"{WORDS[1]} {WORDS[1]} {WORDS[1]}"]


def hashed(tokens, longest, lengths, buckets):
    words = [fold_case(token, NEWEST_VERSION) for token in tokens]
    signed = [value - (value >> 31 << 32) for value in (fnv1a(word.encode()) for word in [*words, "</s>"])]
    found = []
    for start, value in enumerate(signed):
        for following in signed[start + 1 : start + longest]:
            value = (value * 116049371 + following) % 2**64
            found.append(value % buckets)
    for word in words:
        pieces = (f"<{word}>"[i : i + n] for n in lengths for i in range(len(word) + 3 - n))
        found += [fnv1a(piece.encode()) % buckets for piece in pieces if piece not in ("<", ">")]
    return found


def mean_vector(model, data, tokens):
    options, words, table = model.options, model.schema.vocabulary.words, model.table.weight
    settings = options.ngrams, options.char_ngrams or [], model.buckets
    train = [row for column in data.split("train").columns.values() for row in column.tokens()]
    counts = Counter(bucket for row in train for bucket in hashed(row, *settings))
    seen = sorted(bucket for bucket, count in counts.items() if count >= options.min_ngram_count)
    assert len(table) == len(words) + len(seen)
    vectors = [table[0]] + [table[words.index(token.lower())] for token in tokens if token.lower() in words[1:]]
    for bucket in hashed(tokens, *settings):
        vectors.append(table[len(words) + seen.index(bucket)] if bucket in seen else 0 * table[0])
    return torch.stack(vectors).mean(0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngrams": 1},
        {"ngrams": 5, "buckets": 1001},
        {"char_ngrams": [1, 3, 4], "buckets": 5000},
        {"char_ngrams": [2, 3], "min_ngram_count": 3},
    ],
)
def test_equals_the_equations(tmp_path, options):
    model, data, train = built("fasttext", "classification", tmp_path, **options)
    new = Split.from_strings(model.schema, NEW).batch(np.arange(len(NEW)))
    for batch in (train, new, new.select(np.array([1]))):
        for logits, tokens in zip(model(batch), batch.text.tokens()):
            torch.testing.assert_close(logits, model.output.weight @ mean_vector(model, data, tokens))


def test_a_pair_is_matched_by_its_two_means(tmp_path):
    model, data, batch = built("fasttext", "nli", tmp_path)
    first, second = (mean_vector(model, data, side.tokens()[3]) for side in batch.sides)
    matching = torch.cat([first, second, first * second, (first - second).abs()])
    torch.testing.assert_close(model(batch)[3], model.output.weight @ matching)


def test_hashes_match_the_plain_ones_in_any_script(tmp_path):
    model, _, _ = built("fasttext", "classification", tmp_path)
    for string in NEW:
        text = Split.from_strings(model.schema, [string]).batch(np.arange(1)).text
        found = [*word_ngrams(text, 4, 10**8), character_ngrams(text, [1, 2, 6, 50], 10**8)]
        expected = hashed(text.tokens()[0], 4, [1, 2, 6, 50], 10**8)
        assert sorted(np.concatenate([features.values for features in found])) == sorted(expected)


@pytest.mark.parametrize(("size", "bags"), [(7, 5), (2**20, 5000)])  # Sort keys of 32 and of 64 bits
def test_the_sparse_gradient_equals_the_dense_one(size, bags):
    random = np.random.default_rng(0)
    sizes = random.integers(0, 4, bags)
    rows = random.choice([-1, 0, 3, size - 1], sizes.sum())
    table, outer = Table(size, 2, sparse=True).double(), torch.randn(bags, 2).double()
    weight = table.weight.detach().clone().requires_grad_()
    kept = rows >= 0
    owners = torch.from_numpy(np.repeat(np.arange(bags), sizes)[kept])
    expected, got = torch.zeros_like(outer).index_add(0, owners, weight[rows[kept]]), sum_bags(table, rows, sizes)
    torch.testing.assert_close(got, expected)
    ((got + expected) * outer).sum().backward()
    torch.testing.assert_close(table.weight.grad.to_dense(), weight.grad)
    assert table.weight.grad._indices()[0].tolist() == sorted(set(rows[kept]))


def test_the_tree_gives_common_labels_short_paths_and_sums_to_one():
    counts = [45, 13, 12, 16, 9, 5]
    assert [len(path) for path in huffman_paths(counts)] == [1, 3, 3, 3, 4, 4]
    tree, vectors = HierarchicalSoftmax(4, counts), torch.randn(3, 4)
    torch.nn.init.normal_(tree.weight)
    probabilities = tree(vectors).exp()
    torch.testing.assert_close(probabilities.sum(1), torch.ones(3))
    for label, path in enumerate(huffman_paths(counts)):
        turns = torch.stack([torch.sigmoid(sign * vectors @ tree.weight[node]) for node, sign in path])
        torch.testing.assert_close(probabilities[:, label], turns.prod(0))


@pytest.mark.parametrize("options", [{}, {"class_weights": [1.0, 2.0, 5.0]}, {"label_smoothing": 0.1}])
def test_the_loss_along_one_path_equals_the_loss_over_all(tmp_path, options):
    model, _, batch = built("fasttext", "classification", tmp_path, softmax="hierarchical", **options)
    assert model.output.weight.shape == (2, 16)
    assert {"output.nodes", "output.signs"} <= model.state_dict().keys()
    torch.testing.assert_close(model.loss(batch), model.task.loss(model(batch), batch))


def test_a_run_that_starts_from_another_keeps_its_buckets(tmp_path):
    origin, data, _ = built("fasttext", "classification", tmp_path, buckets=5000)
    model, other = FastText(buckets=5000, ngrams=1, char_ngrams=[3]), FastText(buckets=5001)
    model.origin_assets = other.origin_assets = origin.assets
    model.build(data)
    rows = data.split("train").columns["text"].tokens()
    expected = sorted({2**32 + bucket for row in rows for bucket in hashed(row, 2, [3], 5000)})
    assert model.row_ids()["table.weight"].tolist() == [*range(len(model.schema.vocabulary)), *expected]
    with pytest.raises(UserError, match=r"--model\.buckets is fixed at 5000"):
        other.build(data)


def test_options_that_cannot_apply_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"--model\.softmax hierarchical"):
        built("fasttext", "multilabel", tmp_path, softmax="hierarchical")
    for options in ({"ngrams": 1, "buckets": 10}, {"buckets": 10**12}):
        with pytest.raises(UserError, match=r"--model\.buckets"):
            FastText(**options)


@pytest.mark.parametrize("options", [{"ngrams": 3, "buckets": 999, "char_ngrams": [3]}, {"softmax": "hierarchical"}])
def test_words_share_out_the_logit(tmp_path, options):
    model, data, batch = built(
        "fasttext", "paraphrase" if "softmax" in options else "classification", tmp_path, **options
    )
    model.table.weight.data[0] = 0  # The end marker belongs to no word.
    batch = batch.select(np.array([1]))
    logits, shares = model(batch)[0], sum(view.weights.sum() for view in model.views(batch))
    if "softmax" not in options:
        torch.testing.assert_close(shares, logits.max())
        return
    # Gradient times input counts the product of the two means once for each side.
    first, second = (mean_vector(model, data, side.tokens()[0]) for side in batch.sides)
    product = model.output.directions(logits.argmax()[None])[0].chunk(4)[2] @ (first * second)
    torch.testing.assert_close(shares - product, logits.max() - logits.min())


@pytest.mark.parametrize("ngrams", [1, 2, 4])
def test_the_compiled_rows_are_the_feeds(ngrams, tmp_path):
    from lightning_text.data.split import Split
    from lightning_text.ops.compiled.ngrams import ngram_rows

    model, _, batch = built("fasttext", "classification", tmp_path, ngrams=ngrams, buckets=300 if ngrams > 1 else None)
    text = (
        Split.from_strings(model.schema, [*batch.text.strings(), "", "kab", "new words kab zebra"])
        .batch(np.arange(15))
        .text
    )
    assert [part.tolist() for part in ngram_rows(model.features, text)] == [
        part.tolist() for part in model.features(text)
    ]
