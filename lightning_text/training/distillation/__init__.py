"""`fit --teacher RUN`: a student learns from another run's answers. They share only strings, so any two models do."""

from lightning_text.training.distillation.lessons import Teaching, make_lesson

__all__ = ["Teaching", "make_lesson"]
