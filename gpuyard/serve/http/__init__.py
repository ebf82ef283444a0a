"""A policy behind an HTTP route."""
