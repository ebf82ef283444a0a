format: 1
description: 128 H100 GPUs, whose teams are idle for days and then flood the queue
cluster:
  - {name: h100, gpu: H100, hosts: 16, gpus_per_host: 8, price: 3}
budgets: {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  generate:
    unallocated_load: 0.4
    sizes: &sizes {1: 80.5, 2: 2.3, 4: 7.9, 8: 7.7, 16: 1.3, 32: 0.3}  # Philly
    unallocated_sizes: *sizes
    duration_median: 12.4m
    duration_sigma: 2.54
    burstiness: 0.93
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
