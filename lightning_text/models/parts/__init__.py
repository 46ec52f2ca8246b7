"""Pieces that only one paper's models use, named after that paper."""
