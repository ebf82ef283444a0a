format: 1
description: 256 H100 GPUs in four racks, where gangs take most of the time
cluster:
  - {name: h100, gpu: H100, hosts: 32, gpus_per_host: 8, price: 3, hosts_per_rack: 8,
     cross_rack_speed: 0.77}  # Gavel's upper quartile for spreading a job
budgets: {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  generate:
    funded_load: 0.7
    sizes: {1: 83, 2: 4, 4: 14, 8: 81, 16: 8, 32: 16, 64: 6}  # ITP's, weighted by their GPUs
    duration_median: 2.3h  # ITP
    duration_sigma: 1.21
    burstiness: 0.49
    patience: 2h
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
