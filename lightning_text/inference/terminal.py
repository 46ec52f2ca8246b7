"""An explanation as highlighted terminal text. It still reads without colour, as when piped to a file."""

from rich.cells import cell_len
from rich.text import Text

from lightning_text.inference.display import SHADES, Card, Chart, Matrix, Passage, Value, strongest

_FOR, _AGAINST = (245, 140, 50), (90, 160, 235)
_MATCHES = 3  # Shown for each row of a heat map


def highlighted(card: Card) -> Text:
    """Built from `Text` pieces only, so that nothing in it is read as markup."""
    lines = [Text.assemble((f"{card.place}: " if card.place else "", "dim"), (card.verdict, "bold"))]
    if card.probabilities:
        lines.append(Text("  ".join(f"{label.name} {label.weight:.1%}" for label in card.probabilities), "dim"))
    lines += [Text(f"{side}: {text}" if side else text) for side, text in card.texts]
    for panel in card.panels:
        lines += [Text(), Text.assemble((panel.title, "bold"), (f" ({panel.kind})", "dim"))]
        for part in panel.parts:
            lines += _passage(part) if isinstance(part, Passage) else _table(part)
            lines += [Text(f"  {part.note}", "dim")] if part.note else []
    return Text("\n").join(lines + [Text(note, "dim") for note in card.notes])


def _passage(passage: Passage) -> list[Text]:
    lines = [Text(f"  {passage.side}:", "dim")] if passage.side else []
    for words, weight in passage.sentences:
        line = Text("  ")
        if weight is not None:
            line.append(f"{weight.weight:.2f}", _style(weight)).append("  ")
        for index, word in enumerate(words):
            line.append(" " if word.spaced and index > 0 else "").append(word.name, _style(word))
        lines.append(line)
    if passage.strongest:
        lines.append(Text.assemble(("  Strongest: ", "dim"), _listed(passage.strongest)))
    return lines


def _table(part: Matrix | Chart) -> list[Text]:
    if isinstance(part, Chart):
        rows = [(bar.name, Text(f"{bar.weight: .3f} {'#' * round(20 * abs(bar.share))}")) for bar in part.bars]
    else:
        rows = [(name, Text("-> ") + _listed(strongest(cells, _MATCHES))) for name, cells in part.rows]
    width = max((cell_len(name) for name, _ in rows), default=0)
    return [Text(f"  {name}{' ' * (width - cell_len(name))} ") + rest for name, rest in rows]


def _listed(values: list[Value]) -> Text:
    return Text("  ").join(Text.assemble((value.name, _style(value)), f" {value.weight:.2g}") for value in values)


def _style(value: Value) -> str:
    if not value.shade:
        return ""
    colour, strength = _FOR if value.shade > 0 else _AGAINST, abs(value.shade) / SHADES
    red, green, blue = (round(255 + (channel - 255) * strength) for channel in colour)
    # Fading to white would make faint words glare on a dark terminal, so those are only underlined.
    return "underline" if strength < 0.25 else f"#000000 on #{red:02x}{green:02x}{blue:02x}"
