"""Explanations as one HTML page."""

from collections.abc import Sequence

from lightning_text.inference.display import GRADIENT, SHADES, Card
from lightning_text.reports.page import render


def page(model: str, cards: list[Card], notes: Sequence[str] = (), *, fragment: bool = False) -> str:
    kinds = {panel.kind for card in cards for panel in card.panels}
    legend = {"kinds": kinds, "gradient": GRADIENT, "shades": SHADES}
    return render("explain", fragment=fragment, model=model, cards=cards, notes=notes, **legend)
