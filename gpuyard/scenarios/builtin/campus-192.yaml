format: 1
description: A university's 192 A100 and L40S GPUs, with 24 groups and many short jobs
unseen: true
cluster:
  - {name: a100, gpu: A100, hosts: 16, gpus_per_host: 8}
  - {name: l40s, gpu: L40S, hosts: 16, gpus_per_host: 4, speed: 0.7}
budgets: {g01: 12, g02: 10, g03: 8, g04: 8, g05: 6, g06: 6, g07: 5, g08: 5, g09: 4, g10: 4, g11: 4,
  g12: 3, g13: 3, g14: 3, g15: 3, g16: 2, g17: 2, g18: 2, g19: 2, g20: 2, g21: 2, g22: 2, g23: 1,
  g24: 1}
rules:
  max_min_runtime: 4h
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 30s
  checkpoint_every: 15m
workload:
  generate:
    funded_load: 0.85
    unallocated_load: 0.4
    debug_per_gpu_day: 1
    sizes: {1: 55, 2: 20, 4: 15, 8: 8, 16: 2}
    unallocated_sizes: {1: 70, 2: 20, 4: 10}
    duration_median: 45m
    duration_sigma: 1.6
    estimated: 0.7
    estimate_bias: 1
    estimate_sigma: 1
    min_runtimes: [30m, 4h]
    burstiness: 0.8
    daily_swing: 0.6
    weekend_dip: 0.5
    one_gpu_type: 0.3
warmup: 7d
horizon: 21d
