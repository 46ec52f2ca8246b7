"""One prediction and the views of how it came about."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lightning_text.inference.display import Card, card
from lightning_text.models.views import Highlight, View
from lightning_text.store.files import write_text


@dataclass(eq=False, repr=False)
class Explanation:
    """Shows itself in a notebook, or in a terminal with `print` or `rich.print`."""

    model: str
    text: str
    pair: str | None
    prediction: dict[str, Any]  # As `lt-run predict` prints it
    own: list[View]  # The model's own views, such as its attention
    gradients: list[Highlight]  # Gradient times input, where none of those weighs the words
    notes: list[str] = field(default_factory=list)
    regression: bool = False  # A score is otherwise that of an answer to a question.

    @property
    def views(self) -> list[View]:
        return [*self.own, *self.gradients]

    def words(self, side: int = 0) -> list[tuple[str, float]]:
        """Each token of the text (or with `side=1`, of the second text) and its weight in the first view of it."""
        for view in self.views:
            if isinstance(view, Highlight) and view.side == side:
                return [(token, weight) for token, weight in zip(view.tokens, view.weights.tolist()) if token]
        return []

    def card(self, place: str = "") -> Card:
        """Cut to size and scaled, ready to draw. `place` says where the text came from."""
        texts = [self.text] if self.pair is None else [self.text, self.pair]
        return card(place, texts, self.prediction, self.own, self.gradients, self.notes, self.regression)

    def html(self, *, fragment: bool = False) -> str:
        """A self-contained page, or a fragment to put inside another."""
        from lightning_text.inference.page import page

        return page(self.model, [self.card()], fragment=fragment)

    def save(self, path: str | Path) -> None:
        write_text(Path(path).expanduser(), self.html())

    def __repr__(self) -> str:
        name, value = next(iter(self.prediction.items()))
        return f"<Explanation: {name}={value!r}, views={[view.title for view in self.views]}>"

    def __str__(self) -> str:
        return self.__rich__().plain

    def __rich__(self) -> Any:
        from lightning_text.inference.terminal import highlighted

        return highlighted(self.card())

    def _repr_html_(self) -> str:
        return self.html(fragment=True)
