import json
import shutil

import h5py
import numpy as np
import pytest
import torch

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.han import HAN
from lightning_text.models.registry import registry
from lightning_text.models.words import WordModel
from lightning_text.ops.batch import Text
from lightning_text.pretrained import bilm as bilm_module
from lightning_text.pretrained import elmo_cache
from lightning_text.pretrained.bilm import BiLM, BiLMSizes
from lightning_text.pretrained.elmo_sources import find_bilm
from lightning_text.pretrained.language_model import LanguageModel
from lightning_text.text.lexicon import Lexicon
from tests.support import built, small_options, trainer, word_vectors, write_tiny

LSTM = {"dim": 4, "projection_dim": 2, "n_layers": 2, "cell_clip": 0.6, "proj_clip": 0.25, "use_skip_connections": True}
CNN = {"embedding": {"dim": 2}, "filters": [[1, 2], [2, 3]], "activation": "relu", "n_highway": 1}
CNN |= {"n_characters": 262, "max_characters_per_token": 50}


def write_release(folder):
    """A tiny biLM in AllenAI's layout, filled with sines."""
    shapes = {"char_embed": (261, 2), "CNN_proj/W_proj": (5, 2), "CNN_proj/b_proj": (2,)}
    for k, (width, count) in enumerate(CNN["filters"]):
        shapes |= {f"CNN/W_cnn_{k}": (1, width, 2, count), f"CNN/b_cnn_{k}": (count,)}
    for part in ("carry", "transform"):
        shapes |= {f"CNN_high_0/W_{part}": (5, 5), f"CNN_high_0/b_{part}": (5,)}
    for cell in (f"RNN_{d}/RNN/MultiRNNCell/Cell{layer}/LSTMCell" for d in (0, 1) for layer in (0, 1)):
        shapes |= {f"{cell}/W_0": (4, 16), f"{cell}/B": (16,), f"{cell}/W_P_0": (4, 2)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "options.json").write_text(json.dumps({"lstm": LSTM, "char_cnn": CNN}))
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for k, name in enumerate(sorted(shapes), 1):
            file[name] = np.sin(k * np.arange(1, np.prod(shapes[name]) + 1)).reshape(shapes[name])
    return str(folder)


def small(name, folder):
    return {"elmo": write_release(folder / "tiny-elmo")}


def load(folder):
    source = find_bilm(str(folder), None, None)
    bilm = BiLM(source.sizes)
    bilm.load_state_dict(source.load()[0])
    return bilm


def text_of(*sentences):
    spellings, sizes = [word for words in sentences for word in words], np.array([len(words) for words in sentences])
    forms = np.arange(len(spellings))
    return Text(Lexicon(spellings, forms, False), forms, sizes, sizes, np.ones_like(sizes), list)


def plain_layers(bilm, tokens):
    """[1 + layers, n + 2, 2P] for one sentence, markers included."""
    sizes, encoder = bilm.sizes, bilm.tokens
    words = [[256], *(list(token.encode()[:48]) for token in tokens), [257]]
    ids = torch.tensor([[258, *word, 259] + [260] * (48 - len(word)) for word in words]) + 1
    x = torch.cat([conv(encoder.characters.weight[ids].mT).amax(-1).relu() for conv in encoder.convolutions], 1)
    for highway in encoder.highways:
        g = highway.carry(x).sigmoid()
        x = g * highway.transform(x).relu() + (1 - g) * x
    x, directions = encoder.projection(x), []
    for d in (0, 1):
        outputs = [x.flip(0) if d else x]
        for depth, layer in enumerate(bilm.layers):
            h, c, out = x.new_zeros(sizes.projection_size), 0, []
            for x_t in outputs[-1]:
                i, j, f, o = (torch.cat([x_t, h]) @ layer.weight[d] + layer.bias.view(2, -1)[d]).chunk(4)
                c = ((f + 1).sigmoid() * c + i.sigmoid() * j.tanh()).clamp(-sizes.cell_clip, sizes.cell_clip)
                h = (o.sigmoid() * c.tanh() @ layer.projection[d]).clamp(-sizes.projection_clip, sizes.projection_clip)
                out.append(h + x_t if depth else h)
            outputs.append(torch.stack(out))
        directions.append(torch.stack(outputs).flip(1) if d else torch.stack(outputs))
    return torch.cat(directions, -1)


def test_the_loader_gives_known_numbers(tmp_path):
    layers = load(write_release(tmp_path))(text_of(["Hi", "there"])).values[1:-1].flatten(2).transpose(0, 1)
    expected = [
        [[0.38788, -0.12722] * 2, [0.23302, -0.05392] * 2],
        [[0.25000, 0.10402, -0.14854, -0.12924], [0.25000, 0.07958, -0.14951, -0.13950]],
        [[0.18252, 0.31610, -0.16175, -0.11527], [0.24647, 0.23082, -0.16086, -0.12749]],
    ]
    torch.testing.assert_close(layers, torch.tensor(expected), atol=1e-4, rtol=0)


def test_equals_allennlp_on_its_fixture(benchmarks):
    """AllenNLP carries state from batch to batch, so only each list's first sentence starts from zero."""
    folder = benchmarks / "elmo_tiny"
    sentences = [sentences[0].split() for sentences in json.loads((folder / "sentences.json").read_text())]
    top = load(folder)(text_of(*sentences)).padded()[:, :, -1]
    for k, words in enumerate(sentences):
        with h5py.File(folder / f"lm_embeddings_{k}.hdf5") as file:
            expected = torch.from_numpy(file["0"][...]).transpose(0, 1)
        torch.testing.assert_close(top[k, 1 : len(words) + 1], expected, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("in_parts", [False, True])
def test_the_bilm_equals_the_equations_on_any_spelling(tmp_path, monkeypatch, in_parts):
    if in_parts:
        monkeypatch.setattr(bilm_module, "_WORDS_AT_ONCE", 2)
        monkeypatch.setattr("lightning_text.ops.time_major._VALUES_AT_ONCE", 0)
    bilm, sentences = load(write_release(tmp_path)).double(), [["a"], ["好" * 30, "x" * 47, "", "Née"], ["b", "B"]]
    expected = torch.cat([plain_layers(bilm, words) for words in sentences], 1)
    torch.testing.assert_close(bilm(text_of(*sentences)).values.flatten(2).transpose(0, 1), expected)


def test_equals_the_equations(tmp_path):
    model, _, batch = built("elmo", "classification", tmp_path)
    logits, elmo = model(batch), model.embedder
    for row, text in enumerate(batch.text.strings()):
        sentences = model.schema.tokenizer(text)[0]
        layers = torch.cat([plain_layers(elmo.bilm, tokens)[:, 1:-1] for tokens in sentences], 1)
        mixed = elmo.gamma * sum(s * layer for s, layer in zip(elmo.layer_scores.softmax(0), layers))
        x = torch.cat([word_vectors(elmo.words, model.schema, batch.text.tokens()[row]), mixed], 1)
        torch.testing.assert_close(logits[row], model.head.output(model.encoder.core(x)[0].amax(0)))
    torch.testing.assert_close(model.views(batch.select(np.array([0])))[-1].weights, elmo.layer_scores.softmax(0))


def test_another_model_takes_elmo_keeps_it_frozen_and_carries_it(tmp_path):
    release = write_release(tmp_path / "release")
    spreads = []
    for penalty in (0.0, 100.0):
        torch.manual_seed(0)
        model = HAN(**small_options("han", tmp_path), elmo=release, elmo_penalty=penalty, optimizer="sgd", lr=0.004)
        fitter = trainer(max_epochs=4, limit_val_batches=0)
        fitter.fit(model, TextDataModule(**write_tiny("classification", tmp_path)))
        spreads.append(model.embedder.layer_scores.norm().item())
    assert 0 < spreads[1] < spreads[0] / 2
    torch.testing.assert_close(model.embedder.bilm.state_dict(), load(release).state_dict(), atol=0, rtol=0)
    fitter.save_checkpoint(tmp_path / "best.ckpt")
    shutil.rmtree(release)
    loaded = lightning_text.load(tmp_path).model
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    assert loaded.pretrained() == ["vectors.txt", "elmo:release"]


@pytest.mark.slow
def test_every_word_model_takes_elmo_or_refuses_it_by_name(tmp_path):
    release, took = write_release(tmp_path / "release"), set()
    for name, entry in registry().items():
        if issubclass(entry.load(), WordModel):
            try:
                model, _, batch = built(name, entry.tasks[0], tmp_path, elmo=release)
                model.train().loss(batch).backward()
            except UserError as error:
                assert "--model.elmo" in str(error)
            else:
                assert model.embedder.layer_scores.grad.any(), name
                took.add(name)
    refused = {name for name, entry in registry().items() if issubclass(entry.load(), WordModel)} - took
    assert refused == {"anmm1", "anmm2"}


def test_initialize_sees_the_real_bilm_and_only_its_own_assets(tmp_path):
    class Measuring(HAN):
        def initialize(self, data):
            self.seen = {name: weight.clone() for name, weight in self.embedder.bilm.state_dict().items()}

    model = Measuring(elmo=write_release(tmp_path / "release"))
    model.build(TextDataModule(**write_tiny("classification", tmp_path)))
    torch.testing.assert_close(model.seen, dict(load(tmp_path / "release").state_dict()))
    assert model.assets == {}


def test_self_pretraining_depends_only_on_the_training_split(tmp_path, monkeypatch):
    def build(cache, seed=0, changed=()):
        monkeypatch.setenv("LT_CACHE_DIR", str(tmp_path / cache))
        options = write_tiny("classification", tmp_path) | {"vectors": None}
        for split in changed:
            with (tmp_path / "tiny" / f"{split}.jsonl").open("a") as file:
                file.write(json.dumps({"text": "Aardvarks aardvarks kab kab.", "label": "red"}) + "\n")
        torch.manual_seed(seed)
        model = lightning_text.ELMo(hidden_size=4, embedding_dim=4, elmo_steps=2)
        model.build(TextDataModule(**options))
        assert model.pretrained() == ["elmo:small biLM pretrained on the training split"]
        return model.embedder.bilm.state_dict(), model.state_dict(), torch.get_rng_state()

    cold = build("a")
    with monkeypatch.context() as patch:
        patch.setattr(elmo_cache, "_train", None)  # A warm cache must not need it.
        torch.testing.assert_close(build("a"), cold, atol=0, rtol=0)
    torch.testing.assert_close(build("b", 1, ["dev", "test"])[0], cold[0], atol=0, rtol=0)
    assert not torch.equal(build("a", 0, ["train"])[0]["layers.0.weight"], cold[0]["layers.0.weight"])


def test_self_pretraining_learns(tmp_path):
    data = TextDataModule(**write_tiny("nli", tmp_path))
    sentences, vocabulary = elmo_cache._sentences(data.split("train"))
    torch.manual_seed(0)
    model = LanguageModel(BiLMSizes(hidden_size=32, projection_size=32), vocabulary.counts, dropout=0)
    text = next(sentences.batches()).text
    assert len(text) == 27  # Both sides of 12 pairs, three of which have a second sentence
    before = model(text)[:, 0].sum()
    elmo_cache._train(model, sentences, 30)
    assert model(text)[:, 0].sum() < 0.95 * before


def test_options_that_cannot_apply_are_refused(tmp_path):
    class Tabled(HAN):
        def build_embedder(self):
            return self.word_table(frozen=False)

    with pytest.raises(UserError, match=r"--model\.elmo does not apply to han"):
        Tabled(elmo="pretrain").build(TextDataModule(**write_tiny("classification", tmp_path)))
    for options in ({"elmo_steps": 5}, {"elmo_penalty": 0.1}):
        with pytest.raises(UserError, match=f"{next(iter(options))} needs"):
            HAN(**options)
    with pytest.raises(UserError, match=r"needs --model\.elmo"):
        lightning_text.ELMo(elmo=None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("options.json", "{", "not an ELMo options file"),
        ("options.json", json.dumps({"lstm": LSTM}), "has no 'char_cnn'"),
        ("options.json", json.dumps({"lstm": LSTM | {"dim": "4"}, "char_cnn": CNN}), "positive whole numbers"),
        ("options.json", json.dumps({"lstm": LSTM | {"dim": 5}, "char_cnn": CNN}), r"W_0 should be \(4, 20\)"),
        ("other_options.json", "{}", "has 2 and 1"),
        ("weights.hdf5", "cut short", "cannot be read as HDF5"),
        ("best.ckpt", "cut short", "not from elmo_pretrain"),
    ],
)
def test_broken_files_are_refused(tmp_path, name, content, message):
    write_release(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        load(tmp_path)


@pytest.mark.parametrize("name", ["elmo", "transformer"])
def test_trains_under_bf16(tmp_path, name):
    model, _, batch = built(name, "nli", tmp_path, elmo=write_release(tmp_path / "release"))
    exact = model.float().loss(batch)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.loss(batch)
    loss.backward()
    torch.testing.assert_close(loss, exact, atol=0.05, rtol=0)
    assert model.embedder.layer_scores.grad.isfinite().all()
