"""The published leaderboard: committed results, and the page and picture that are made from them."""
