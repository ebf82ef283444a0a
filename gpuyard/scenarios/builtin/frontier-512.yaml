format: 1
description: A lab's 512 H200 and B200 GPUs, with 7 teams three levels deep and mostly gangs
unseen: true
cluster:
  - {name: h200, gpu: H200, hosts: 40, gpus_per_host: 8}
  - {name: b200, gpu: B200, hosts: 24, gpus_per_host: 8, speed: 1.4}
budgets:
  models:
    share: 70
    children:
      base: {share: 3, children: {scaling: 2, ablations: 1}}
      aligned: {share: 2, children: {tuning: 1, rl: 2}}
  research: {share: 25, children: {theory: 1, interpretability: 2}}
  product: 5
rules:
  max_min_runtime: 12h
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 3m
  checkpoint_every: 1h
workload:
  generate:
    funded_load: 0.75
    unallocated_load: 0.6
    debug_per_gpu_day: 0.1
    sizes: {1: 15, 4: 15, 8: 35, 16: 18, 32: 10, 64: 5, 128: 2}
    unallocated_sizes: {1: 30, 4: 30, 8: 35, 16: 5}
    duration_median: 3h
    duration_sigma: 1
    estimate_sigma: 0.4
    min_runtimes: [4h, 12h]
    daily_swing: 0.2
    high_priority: 0.3
warmup: 7d
horizon: 35d
