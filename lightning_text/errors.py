"""The one exception that reaches users as a message instead of a traceback."""

import importlib
from types import ModuleType


class UserError(ValueError):
    """A mistake the user can fix. The message says what is wrong, where, and what to do."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"This needs the '{module}' package. In the project's folder, run: pip install '.[{extra}]'"
        ) from error
