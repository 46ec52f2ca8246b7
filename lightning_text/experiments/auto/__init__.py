"""From a dataset and a time budget to a tuned, distilled, calibrated and exported model."""
