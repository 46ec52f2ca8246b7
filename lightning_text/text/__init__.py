"""From strings to token ids and counts. Nothing here imports torch, so a light runtime can share it."""
