"""What to train: the layers that a user gives, and the settings that they resolve to."""
