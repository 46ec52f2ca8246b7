"""Loss, metrics and decoding for each task. The data chooses the task."""
