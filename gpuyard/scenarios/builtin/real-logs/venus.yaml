format: 1
description: Twenty days of SenseTime's Venus cluster on 704 GPUs, with its users
unseen: true
cluster:
  - {name: main, gpu: GPU, gpu_memory_gb: 32, hosts: 88, gpus_per_host: 8}
# With no budgets, each team's is the GPU time that it used in the training part.
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  log: venus
  windows:
    length: 2d
    periods: {train: [0d, 6d], validation: [6d, 8d], test: [8d, 20d]}
