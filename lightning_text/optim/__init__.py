"""The optimiser and its schedules."""
