format: 1
description: 128 H100 GPUs on hosts that fail, with checkpoints that take time
cluster:
  - {name: h100, gpu: H100, hosts: 16, gpus_per_host: 8, price: 3}
budgets: {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
  checkpoint_time: 1m
  grace_period: 2m
failures: {fault_every: 5d, repair_after: 6h}
workload:
  generate:
    funded_load: 0.7
    unallocated_load: 0.6
    sizes: &sizes {1: 83.2, 2: 2.1, 4: 3.4, 8: 10.1, 16: 0.5, 32: 0.5, 64: 0.1}  # ITP
    unallocated_sizes: *sizes
    duration_median: 2.3h
    duration_sigma: 1.21
    burstiness: 0.49
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
