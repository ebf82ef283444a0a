format: 1
description: 192 GPUs of two types, shared by training, sessions and inference services
cluster:
  - {name: h100, gpu: H100, hosts: 16, gpus_per_host: 8, price: 3}
  - {name: b200, gpu: B200, hosts: 8, gpus_per_host: 8, price: 5, speed: 1.23}
budgets: {a: 30, b: 20, c: 15, d: 10, e: 10, f: 6, g: 5, h: 4}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
speeds: {light: {B200: 0.91}, heavy: {B200: 1.49}}  # Gavel's quartiles from one GPU to the next
cpu_hosts: {hosts: 1, sessions_per_host: 4}
services:
  - {name: chat, team: a, gpus: 2, peak_replicas: 16}
  - {name: code, team: b, gpus: 8, peak_replicas: 2, peak_hour: 10}
  - {name: search, team: c, gpus: 1, peak_replicas: 6, scaling: reserved}
workload:
  generate:
    funded_load: 0.5
    unallocated_load: 0.5
    sessions_per_gpu_day: 0.15
    workloads: {light: 1, usual: 2, heavy: 1}
    sizes: &sizes {1: 83.2, 2: 2.1, 4: 3.4, 8: 10.1, 16: 0.5, 32: 0.5, 64: 0.1}  # ITP
    unallocated_sizes: *sizes
    duration_median: 2.3h
    duration_sigma: 1.21
    burstiness: 0.49
    estimate_bias: 1.49  # ThetaGPU
    estimate_sigma: 1.35
warmup: 7d
horizon: 21d
