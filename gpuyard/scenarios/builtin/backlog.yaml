format: 1
description: 128 H100 GPUs with funded work at 1.1 times supply, and no job gives up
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
    funded_load: 1.1
    unallocated_load: 0
    # Beside many small jobs, fair share would keep some large one waiting for the whole run, and
    # then no policy could fail the gate on the longest wait.
    sizes: {8: 90, 16: 10}
    duration_median: 3h
    duration_sigma: 0.9
    burstiness: 0.1
    high_priority: 0
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 35d
