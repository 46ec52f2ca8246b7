"""`lt-run review`: where a classifier goes wrong, and which of its training labels are probably mistakes."""

from lightning_text.inference.review.writing import Reviewed, review

__all__ = ["Reviewed", "review"]
