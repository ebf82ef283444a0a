"""Policies in forms that other systems can run."""
