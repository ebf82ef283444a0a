"""A policy in charge of a real Slurm or Kubernetes cluster, shadowing one, or behind HTTP."""
