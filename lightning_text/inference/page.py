"""Explanations as one HTML page, with no scripts and nothing to fetch."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from lightning_text.inference.display import GRADIENT, SHADES, Card
from lightning_text.safe_text import printable


def page(model: str, cards: list[Card], notes: Sequence[str] = (), *, fragment: bool = False) -> str:
    return _template().render(
        model=printable(model),
        cards=cards,
        notes=[printable(note) for note in notes],
        kinds={panel.kind for card in cards for panel in card.panels},
        fragment=fragment,
        gradient=GRADIENT,
        shades=SHADES,
    )


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html.j2").read_text(encoding="utf-8"))
