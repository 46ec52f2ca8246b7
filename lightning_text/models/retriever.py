"""Karpukhin et al. (2020), Dense Passage Retrieval, with one encoder for both questions and answers."""

from typing import Any, Literal

from lightning_text.errors import UserError
from lightning_text.models.bert import BERT


class Retriever(BERT):
    """A sentence encoder tuned to search (Karpukhin et al., 2020), against in-batch and mined wrong answers."""

    name = "retriever"
    tasks = ("retrieval",)
    home_task = "retrieval"
    limit = "It searches a collection of answers."
    validates_before_training = True

    def __init__(
        self,
        encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
        pooling: Literal["cls", "mean"] = "mean",
        siamese: bool | None = True,
        negatives: int | None = 1,
        **kwargs: Any,
    ) -> None:
        """Choose the encoder.

        Args:
            encoder: A Hugging Face name or folder of a sentence encoder.
            pooling: The mean over all pieces, which suits sentence encoders, or tanh(Linear) of the first token.
            siamese: It must stay true: a question and an answer are encoded apart.
            negatives: The first stage's mistakes that each question brings to its batch.
        """
        super().__init__(encoder=encoder, pooling=pooling, siamese=siamese, negatives=negatives, **kwargs)
        if not siamese:
            raise UserError("retriever encodes each text alone. To read pairs, use configs/bert_reranker.yaml.")
