"""HTML pages. Each is one file that loads nothing else, and extends `templates/layout.html`."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from lightning_text import __version__
from lightning_text.reports import formats
from lightning_text.safe_text import printable


def render(name: str, /, **content: Any) -> str:
    """The page `templates/<name>.html`, with every string shown as text. `fragment=True` is for inside another page."""
    script = files(__package__) / "templates" / f"{name}.js"
    code = script.read_text(encoding="utf-8") if script.is_file() else ""
    code_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()  # The browser may run only this.
    template = _environment().get_template(f"{name}.html")
    return template.render({"fragment": False} | content, script=code, script_hash=code_hash, version=__version__)


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    for shown in (formats.score, formats.count, formats.duration, formats.milliseconds, formats.megabytes):
        environment.filters[shown.__name__] = shown
    environment.filters["thousands"] = "{:,}".format
    return environment
