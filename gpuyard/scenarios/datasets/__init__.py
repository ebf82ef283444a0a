"""The public job logs behind the real-log scenarios."""
