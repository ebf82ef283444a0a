format: 1
description: 128 H100 GPUs with funded work at 2.5 times supply, and jobs that give up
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
    funded_load: 2.5
    funded_patience: 4h
    unallocated_load: 0
    sizes: {1: 83.2, 2: 2.1, 4: 3.4, 8: 10.1, 16: 0.5, 32: 0.5, 64: 0.1}  # ITP
    duration_median: 2.3h
    duration_sigma: 1.21
    burstiness: 0.49
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
