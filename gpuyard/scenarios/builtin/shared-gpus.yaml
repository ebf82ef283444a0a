format: 1
description: 64 H100 GPUs for small jobs, some cut by MIG and some by time
cluster:
  - {name: whole, gpu: H100, hosts: 6, gpus_per_host: 8, price: 3}
  - {name: mig, gpu: H100, hosts: 1, gpus_per_host: 8, price: 3, mig: 3g.40gb}
  - {name: timed, gpu: H100, hosts: 1, gpus_per_host: 8, price: 3, time_slices: 4}
budgets: {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  generate:
    funded_load: 0.6
    unallocated_load: 0.4
    # Alibaba's, with slices four times as common, so that they fill the shared GPUs
    sizes: &sizes {0.125: 6, 0.25: 29.6, 0.5: 64.4, 1: 73.7, 2: 0.2, 4: 0.2, 8: 0.7}
    unallocated_sizes: *sizes
    duration_median: 11.8m
    duration_sigma: 1.91
    burstiness: 0.42
    gpu_memory_gb: {20: 1, 40: 2, 80: 1}
    understated_memory: 0.03
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
