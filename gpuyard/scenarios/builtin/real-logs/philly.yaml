format: 1
description: Microsoft's Philly log on 2,048 GPUs of two types
cluster:
  - {name: large, gpu: GPU-24GB, gpu_memory_gb: 24, hosts: 192, gpus_per_host: 8}
  - {name: small, gpu: GPU-12GB, gpu_memory_gb: 12, hosts: 64, gpus_per_host: 8}
budgets: &teams {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}  # invented
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  log: philly
  fill: {seed: 1, teams: *teams, gpu_types: {any: 85, GPU-24GB: 11, GPU-12GB: 4}}
  windows:
    length: 4d
    periods: {train: [49d, 73d], validation: [73d, 81d], test: [81d, 105d]}
