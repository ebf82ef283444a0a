format: 1
description: Six months of SenseTime's Venus cluster on 672 GPUs
unseen: true
cluster:
  - {name: main, gpu: GPU, gpu_memory_gb: 32, hosts: 84, gpus_per_host: 8}
budgets: &teams {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}  # invented
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  log: helios
  fill: {seed: 1, teams: *teams}
  windows:
    length: 7d
    periods: {train: [14d, 98d], validation: [98d, 126d], test: [126d, 189d]}
