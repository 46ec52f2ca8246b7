"""Datasets, tokenisation, vocabulary, vectors and batching."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_text.data.modules import (
        ClassificationDataModule,
        NLIDataModule,
        QAMatchingDataModule,
        RegressionDataModule,
        RetrievalDataModule,
        TextDataModule,
    )

__all__ = [
    "ClassificationDataModule",
    "NLIDataModule",
    "QAMatchingDataModule",
    "RegressionDataModule",
    "RetrievalDataModule",
    "TextDataModule",
]


def __getattr__(name: str) -> Any:
    # Lazy, so that reading and inspecting data does not import torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lightning_text.data import modules

    return getattr(modules, name)
