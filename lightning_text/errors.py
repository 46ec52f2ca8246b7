"""The exceptions that are not faults in this program, and so never reach users as a traceback."""

import importlib
from importlib.util import find_spec
from types import ModuleType


class UserError(ValueError):
    """A mistake the user can fix. The message says what is wrong, where, and what to do."""


class TrainingStopped(Exception):
    """Raised by a callback that ends a training on purpose, as a pruner does. It does not count as a failure."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"This needs the '{module}' package. In the project's folder, run: pip install '.[{extra}]'"
        ) from error


def require_installed(module: str, what: str) -> None:
    """Where only packaging/runtime is installed, say that `what` needs the rest."""
    if find_spec(module) is None:
        raise UserError(
            f"{what} needs {module}, which is not installed: the light runtime only predicts with bundles and serves "
            "them. For the whole of lightning_text, run this in the project's folder: pip install ."
        )
