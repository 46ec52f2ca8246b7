"""Predicting with exported bundles, and the server. Nothing here imports torch."""
