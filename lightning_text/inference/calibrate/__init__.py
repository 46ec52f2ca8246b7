"""`lt-run calibrate`: probabilities that can be believed, and knowing when not to answer."""

from lightning_text.inference.calibrate.writing import calibrate

__all__ = ["calibrate"]
