"""Many trainings at once: sweeps, benchmark suites, and the executors that run their jobs."""
