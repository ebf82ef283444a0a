"""Playing policies on the same jobs, and the statistics of their results."""
