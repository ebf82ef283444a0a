format: 1
description: Microsoft's ITP cluster 6 on 112 GPUs
cluster:
  - {name: main, gpu: GPU, gpu_memory_gb: 32, hosts: 14, gpus_per_host: 8}
budgets: &teams {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}  # invented
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  log: itp-06
  fill: {seed: 1, teams: *teams}
  windows:
    length: 4d
    lead_in: 21d  # many jobs last for days, and the log is small
    periods: {train: [0d, 20d], validation: [20d, 28d], test: [28d, 56d]}
