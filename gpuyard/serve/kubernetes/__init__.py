"""A policy as a second Kubernetes scheduler."""
