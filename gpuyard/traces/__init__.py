"""Real job logs, turned into scenarios."""
