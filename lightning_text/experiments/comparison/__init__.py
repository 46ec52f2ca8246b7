"""`lt-run compare`: score runs and bundles on the same rows of any labelled data, as a leaderboard."""
