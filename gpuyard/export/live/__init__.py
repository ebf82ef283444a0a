"""A policy in charge of a real Slurm or Kubernetes cluster, or shadowing one."""
