"""A scenario, turned into a state."""
