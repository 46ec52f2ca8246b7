"""`fit --teacher RUN`: a student learns from another run's answers. They share only strings, so any two models do."""

from lightning_text.training.distillation.build import Teaching, build_distillation_set

__all__ = ["Teaching", "build_distillation_set"]
