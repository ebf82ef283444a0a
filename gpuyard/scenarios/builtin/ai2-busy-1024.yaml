format: 1
description: The cluster of ai2-1024, with queues as long as those that Ai2 reports
cluster:
  - {name: h100, gpu: H100, hosts: 64, gpus_per_host: 8}
  - {name: b200, gpu: B200, hosts: 32, gpus_per_host: 8, speed: 1.6}
  - {name: b300, gpu: B300, hosts: 32, gpus_per_host: 8, speed: 2}
budgets:  # the teams' percentages of the cluster; their names and the tree are invented
  language: {share: 56, children: {pretrain: 35, post-train: 12, data: 6, evals: 3}}
  multimodal: {share: 21, children: {vision: 10, robotics: 7, speech: 4}}
  science: {share: 17.5, children: {agents: 8, climate: 5, earth: 2.5, biology: 2}}
  platform: {share: 5.5, children: {serving: 2, safety: 1.5, tools: 1, interns: 1}}
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  generate:  # chosen so that fair share matches Ai2's figures
    funded_load: 0.94
    unallocated_load: 0.4
    patience: 2h
    debug_per_gpu_day: 0.05
    sizes: {1: 38, 2: 14, 4: 12, 8: 24, 16: 6, 32: 2.5, 64: 1, 128: 1.1}
    duration_median: 5h
    duration_sigma: 0.8
    min_runtimes: [8h]
    burstiness: 0.15
    daily_swing: 1
    weekend_dip: 0
warmup: 7d
horizon: 21d
