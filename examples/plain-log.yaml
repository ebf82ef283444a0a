format: 1
description: A cluster as an imported log shows it, with 40 users, no estimates and no spare work
cluster:
  - {name: main, gpu: H100, hosts: 48, gpus_per_host: 8}
budgets: {a: 160, b: 120, c: 90, d: 80, e: 70, f: 60, g: 50, h: 45, i: 40, j: 35, k: 30, l: 25, m: 22,
  n: 20, o: 18, p: 16, q: 14, r: 12, s: 10, t: 9, u: 8, v: 7, w: 6, x: 5, y: 5, z: 4, aa: 4, ab: 3,
  ac: 3, ad: 3, ae: 2, af: 2, ag: 2, ah: 2, ai: 1, aj: 1, ak: 1, al: 1, am: 1, an: 1}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  generate:
    funded_load: 0.95
    unallocated_load: 0
    debug_per_gpu_day: 0
    sizes: {1: 50, 2: 6, 4: 9, 8: 20, 16: 7, 32: 6, 64: 2}
    duration_median: 15m  # Philly's median, and the spread that gives its mean
    duration_sigma: 2.4
    burstiness: 0.8
    min_runtimes: [8h]
    estimated: 0
    high_priority: 0
warmup: 3d
horizon: 21d
