"""What `Model` delegates to: building and saving, training steps, the optimiser, and evaluation."""
