import io
import re
import sys

import pytest
import torch
from rich.text import Text

from lightning_text import load
from lightning_text.inference import display
from lightning_text.inference.display import spaces_before
from lightning_text.inference.explanation import Explanation
from lightning_text.models.views import Bars, HeatMap, Highlight
from lightning_text.text.tokenizer import Tokenizer
from tests.browser import open_page

MARKUP = (
    '<script>document.title="run"</script> <img src=x onerror=alert(1)> &amp; {{ 7*7 }} [red]kab[/red] [/x] :smile:'
)
LABELS = ("<b>bold</b>", "[/oops]", "\x1b[2J\u202e")
CHINESE = "房间很干净，Wi-Fi 也快。不过早餐太贵了！"


@pytest.fixture
def explain(lt_run, saved):
    def run(*argv, kind="classification", **options):
        code, out, err = lt_run("explain", "--ckpt_path", saved(kind, **options), *argv)
        assert code == 0, err
        return out, err

    return run


@pytest.fixture
def page(explain, browser, tmp_path):
    """Write a page and open it. Gives a function from a CSS selector to the texts, or a property, of its matches."""

    def select(selector, what="e.innerText"):
        return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(e => {what})", selector)

    def run(*argv, **options):
        assert explain(*argv, "--output", tmp_path / "page.html", **options)[0] == ""
        open_page(browser, tmp_path / "page.html")
        return select

    return run


@pytest.mark.parametrize("kind", ["word", "char"])
@pytest.mark.parametrize("text", [CHINESE, "I don't (really) pay $3.50, do I? No.", "カタカナ と 한국어 문장", "a<b>c"])
def test_tokens_are_spaced_as_they_were_written(text, kind):
    tokens = [token for sentence in Tokenizer(kind)(text)[0] for token in sentence]
    view = Highlight("Any", tokens, torch.ones(len(tokens)))
    assert f"  {text}" in str(Explanation("any", text, None, {"label": "a"}, [view], [])).splitlines()


def test_spacing_of_tokens_that_are_not_the_whole_text():
    assert spaces_before(["one", "'", "two"], "one’<br />two") == [False, False, True]
    assert spaces_before(["one", "’", "two"], "one’ two") == [False, False, True]
    assert spaces_before(["房", "净", "ok"], "房间干净 is ok") == [False, False, True]
    assert spaces_before(["房", "间", "a", "b"], "other") == [False, False, False, True]


def test_the_terminal_shows_each_sentence_with_its_weight(explain, saved):
    out, _ = explain("--text", "Kab lof. Mib pef rob.")
    explanation = load(saved()).explain("Kab lof. Mib pef rob.")
    first, second = explanation.views[0].sentence_weights.tolist()
    assert out == f"{explanation}\n" and out.startswith(explanation.prediction["label"])
    assert f"word attention (the model's own view)\n  {first:.2f}  Kab lof.\n  {second:.2f}  Mib pef rob.\n" in out
    assert f"Strongest: {max(explanation.words(), key=lambda word: word[1])[0]} " in out


def test_the_terminal_colours_words_and_obeys_none_of_them(explain, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    out, _ = explain("--text", "[red]kab[/red] [/x] :smile: \x1b]0;t\x07 \x9b2J", labels=LABELS, name="bilstm")
    plain = re.sub(r"\x1b\[[\d;]*m", "", out)
    assert re.search(r"48;2;(245;140;50|90;160;235)m", out)
    assert "[red]kab[/red] [/x] :smile:" in plain and "[/oops]" in plain and r"\x1b[2J\u202e" in plain
    assert plain.replace("\n", "").isprintable() and Text.from_ansi(out).plain.strip() == plain.strip()


def test_a_terminal_that_cannot_show_chinese_does_not_crash(explain, monkeypatch):
    monkeypatch.setattr(sys, "stdout", narrow := io.TextIOWrapper(io.BytesIO(), "ascii"))
    explain("--text", "kab 好", name="bilstm")
    assert b"kab ?" in narrow.buffer.getvalue()


def test_a_big_file_and_a_long_text_are_cut_and_say_so(explain, write, lt_run, saved):
    path = write("new.txt", "kab " * 41 + "\n\nlof\n")
    out, err = explain("--input", path, "--limit", 2)
    assert re.findall(r"Row \d", out) == ["Row 1", "Row 2"] and "only the first 2 rows" in err
    assert out.count("read only its first part") == out.count("No words to show") == 1
    assert "only the first" not in explain("--input", path, "--limit", 3)[1]
    code, _, err = lt_run("explain", "--ckpt_path", saved(), "--input", write("none.csv", "id,text\n"))
    assert code == 2 and "no rows" in err


def test_large_views_keep_their_strongest_parts(monkeypatch):
    monkeypatch.setattr(display, "MOST_TOKENS", 50)
    names, weights = [f"w{n}" for n in range(100)], torch.full((100, 100), 0.1)
    weights[90, 70] = -1
    views = [Highlight("A", names, weights[90]), HeatMap("B", names, names, weights), Bars("C", names, weights[90])]
    card = Explanation("any", " ".join(names), None, {"label": "a"}, views, []).card()
    passage, matrix, chart = (panel.parts[0] for panel in card.panels)
    assert [word.name for word in passage.sentences[0].words] == names[45:95] and passage.strongest[0].name == "w70"
    assert matrix.columns == [bar.name for bar in chart.bars] == [*names[:39], "w70"]
    assert (matrix.rows[-1][0], matrix.rows[-1][1][-1].shade) == ("w90", -display.SHADES)
    assert "46 to 95 of 100" in passage.note and "40 of 100 rows and 40 of 100 columns" in matrix.note


def test_python_saves_a_page_and_gives_notebooks_a_fragment(saved, tmp_path):
    explanation = load(saved()).explain("kab lof")
    explanation.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    assert ">lof</span>" in explanation._repr_html_() and "body" not in explanation._repr_html_()


@pytest.mark.slow
class TestInABrowser:
    def test_han_in_chinese(self, page, saved):
        select = page("--text", CHINESE)
        (view,) = load(saved()).explain(CHINESE).views
        assert select(".text") == ["房间很干净，Wi-Fi 也快。", "不过早餐太贵了！"]
        assert select("h3") == ["Sentence and word attention the model's own view"]
        assert select(".line > .number") == [f"{weight:.2f}" for weight in view.sentence_weights]
        assert select(".text span", "+e.title") == pytest.approx(view.weights.tolist(), rel=0.01)
        colours = select(".text span", "getComputedStyle(e).backgroundColor")
        assert colours[view.weights.argmax()] == "rgb(245, 140, 50)" != colours[view.weights.argmin()]
        edges = select(".text span", "[e.getBoundingClientRect().left, e.getBoundingClientRect().right]")[:5]
        assert [left for left, _ in edges[1:]] == pytest.approx([right for _, right in edges[:-1]], abs=0.5)

    def test_leam_shows_words_by_label(self, page):
        select = page("--text", "kab lof 好", name="leam")
        assert select("[scope=col]") == ["kab", "lof", "好"] and select("[scope=row]") == ["blue", "green", "red"]

    def test_a_pair_model_shows_alignments_and_gradients(self, page, saved):
        select = page("--text", "kab lof mib", "--text_pair", "pef rob", kind="nli", name="esim")
        own = load(saved("nli", "esim")).explain("kab lof mib", "pef rob").own
        assert select("h3 .kind") == ["gradient attribution", "the model's own view", "the model's own view"]
        assert select(".text") == ["kab lof mib", "pef rob"]
        assert select("td", "+e.title") == pytest.approx([w for v in own for w in v.weights.flatten().tolist()], 0.01)

    @pytest.mark.parametrize("name", ["bilstm", "leam", "majority"])
    def test_markup_stays_text(self, page, browser, name):
        parts = MARKUP.split(" &amp; ")
        select = page("--text", parts[0], "--text", f"&amp; {parts[1]}", name=name, labels=LABELS)
        assert " ".join(select(".text")) == MARKUP and browser.title == f"How the {name} model decided"
        assert select("script, img, b, link, iframe") == []
        assert set(select("header .bars bdi")) == {*LABELS[:2], r"\x1b[2J\u202e"}
        assert ("nothing to highlight" in select("body")[0]) == (name == "majority")

    def test_a_narrow_window_needs_no_sideways_scrolling(self, page, browser, write):
        rows = [{"question": "x" * 300 + " kab" * 60, "answer": CHINESE * 5}] * 2
        size = browser.get_window_size()
        browser.set_window_size(500, 800)
        select = page("--input", write("new.jsonl", rows), "--limit", 1, kind="qa", name="mwan")
        overflow = select("html", "e.scrollWidth - e.clientWidth")
        browser.set_window_size(**size)
        assert overflow == [0] and len(select("article")) == 1 and "only the first 1 row." in select("body")[0]
