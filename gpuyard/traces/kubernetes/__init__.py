"""Kubernetes's pods and nodes, as its API gives them in JSON."""
