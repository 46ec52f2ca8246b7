"""For MkDocs: list every registered model in the API reference, so that the page cannot fall behind."""

from typing import Any

from lightning_text.models.registry import registry


def on_page_markdown(markdown: str, **others: Any) -> str:
    entries = (f"::: {entry.class_path}\n    options: {{members: false}}\n" for entry in registry().values())
    return markdown.replace("<!-- every model -->", "\n".join(entries))
