import numpy as np
import pytest
import torch
import torch.nn.functional as F

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models.textcnn import TextCNN
from tests.support import WIDTH, WORDS, built, trainer, word_vectors, write_tiny


def second_file(folder, width):
    """Each word's vector is its place in the file, from 1."""
    path = folder / "second.txt"
    path.write_text("".join(f"{word} {' '.join([f'{i}.0'] * width)}\n" for i, word in enumerate(["zebra", *WORDS], 1)))
    return str(path)


def fitted(folder, **options):
    torch.manual_seed(0)
    model, data = TextCNN(filters=4, lr=0.1, **options), TextDataModule(**write_tiny("classification", folder))
    model.build(data)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    fitter = trainer(max_epochs=4, limit_val_batches=0)
    fitter.fit(model, data)
    return model.eval(), before, fitter


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"narrow": True, "widths": [2, 7]},
        {"variant": "multichannel"},
        {"variant": "multichannel", "separate_filters": True},
    ],
)
def test_equals_the_equations(tmp_path, options):
    model, _, batch = built("textcnn", "classification", tmp_path, **options)
    tables = [model.embedder] + ([model.fixed] if "variant" in options else [])
    for logits, tokens in zip(model(batch), batch.text.tokens()):
        features = []
        for core in model.convolution.cores:
            width = core.kernel_size[0]
            padding = (0, max(width - len(tokens), 0)) if "narrow" in options else (width - 1, width - 1)
            filters = core.weight.chunk(2, 1) if "separate_filters" in options else [core.weight] * 2
            channels = [F.pad(word_vectors(table, model.schema, tokens).T, padding) for table in tables]
            responses = sum(F.conv1d(channel, weight) for channel, weight in zip(channels, filters))
            features.append((responses + core.bias[:, None]).relu().max(1).values)
        torch.testing.assert_close(logits, model.head.output(torch.cat(features)))


def test_has_the_papers_size(tmp_path):
    model = TextCNN()
    model.build(TextDataModule(**write_tiny("classification", tmp_path) | {"vectors": None}))
    assert sum(w.numel() for name, w in model.named_parameters() if "embedder" not in name) == 360_300 + 301 * 3


@pytest.mark.parametrize("variant", ["rand", "static", "non_static", "multichannel"])
def test_variants_load_and_train_the_right_tables(tmp_path, variant):
    model, before, _ = fitted(tmp_path, variant=variant)
    start = before["embedder.table.weight"]
    assert torch.equal(start, model.embedder.table.weight) == (variant == "static")
    assert (start.abs().max() <= 0.25) == (variant == "rand")
    assert model.pretrained() == ([] if variant == "rand" else ["vectors.txt"])
    if variant == "multichannel":
        assert torch.equal(start, model.fixed.table.weight)


def test_max_norm_rescales_only_long_output_rows(tmp_path):
    model, _, _ = fitted(tmp_path, max_norm=0.05)
    assert model.head.output.weight.norm(dim=1).tolist() == pytest.approx([0.05] * 3, abs=1e-4)
    assert model.convolution.cores[0].weight.flatten(1).norm(dim=1).max() > 1
    short = model.head.output.weight.detach().mul_(0.5).clone()
    with torch.no_grad():
        model.after_update()
    assert torch.equal(model.head.output.weight, short)
    assert fitted(tmp_path, max_norm=None)[0].head.output.weight.norm(dim=1).min() > 0.1


def test_a_second_table_travels_in_the_checkpoint(tmp_path):
    options = {"variant": "multichannel", "second_vectors": second_file(tmp_path, 5), "separate_filters": True}
    model, _, fitter = fitted(tmp_path, **options)
    fitter.save_checkpoint(tmp_path / "best.ckpt")
    (tmp_path / "second.txt").unlink()
    loaded = lightning_text.load(tmp_path).model
    word = model.schema.vocabulary.words[1 + (model.schema.vocabulary.words[1] == ".")]
    batch = Split.from_strings(loaded.schema, [f"zebra {word} xqz"]).batch(np.arange(1))
    assert loaded.fixed(batch.text).values.tolist() == [[value] * 5 for value in (1, WORDS.index(word) + 2, 0)]
    assert loaded.pretrained() == ["vectors.txt", "second.txt"]
    torch.testing.assert_close(loaded(batch), model(batch))


def test_options_that_cannot_apply_are_refused(tmp_path):
    multichannel = {"variant": "multichannel"}
    for data, options, named in [
        ({"vectors": None}, {"variant": "static"}, "--data.vectors"),
        ({"vectors": None}, multichannel, "--data.vectors"),
        ({}, {"separate_filters": True}, "--model.separate_filters"),
        ({}, {"second_vectors": "any.txt"}, "--model.second_vectors"),
        ({}, {"max_norm": 0.0}, "--model.max_norm"),
        ({}, multichannel | {"freeze_embeddings": True}, "--model.freeze_embeddings"),
        ({}, multichannel | {"second_vectors": str(tmp_path / "absent.txt")}, "--model.second_vectors"),
        ({}, multichannel | {"second_vectors": second_file(tmp_path, WIDTH + 1)}, "--model.separate_filters"),
    ]:
        with pytest.raises(UserError, match=named):
            built("textcnn", "classification", tmp_path, data, **options)


def test_winning_windows_share_out_the_logit(tmp_path):
    model, _, batch = built("textcnn", "classification", tmp_path, filters=1, widths=[2])
    batch = batch.select(np.array([1]))
    (view,), logits = model.views(batch), model(batch)[0]
    torch.testing.assert_close(view.weights.sum(), (logits - model.head.output.bias)[logits.argmax()])
    vectors = word_vectors(model.embedder, model.schema, view.tokens)
    end = model.convolution.cores[0](F.pad(vectors.T, (1, 1))).argmax().item()
    assert view.weights.nonzero()[:, 0].tolist() == [i for i in (end - 1, end) if 0 <= i < len(vectors)]


@pytest.mark.parametrize("pair_norm", [False, True])
def test_large_features_saturate_the_pair_head_unless_it_is_standardised(tmp_path, pair_norm):
    model, _, _ = built("textcnn", "nli", tmp_path, pair_norm=pair_norm)
    seen = []
    model.head.output.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.eval().head(*(30 * torch.rand(2, 8, model.head.hidden.in_features // 4).double()))
    saturated = (seen[0].abs() > 0.99).float().mean()
    assert saturated < 0.05 if pair_norm else saturated > 0.9
