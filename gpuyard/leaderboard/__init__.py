"""The benchmark suite, its result files, and the leaderboard that is built from them."""
