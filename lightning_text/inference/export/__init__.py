"""From a trained run to a bundle that predicts without torch."""

from lightning_text.inference.export.report import Exported
from lightning_text.inference.export.writing import export

__all__ = ["Exported", "export"]
