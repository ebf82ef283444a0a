"""A policy on a Slurm cluster."""
