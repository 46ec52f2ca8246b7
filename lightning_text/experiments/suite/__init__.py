"""Benchmark suites: models x datasets x seeds, run to a leaderboard."""
