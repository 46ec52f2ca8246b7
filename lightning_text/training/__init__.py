"""Running a training: the command line of fit, validate and test, checkpoints, the run folder and W&B."""
