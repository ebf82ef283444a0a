format: 1
description: Argonne's ThetaGPU log on 21 nodes, with its projects and time limits
counted_in: node
cluster:
  - {name: main, gpu: A100, hosts: 21, gpus_per_host: 1}
# With no budgets, each team's is the GPU time that it used in the training part.
rules:
  dispatch_delay: 5s
  eviction_delay: 20s
  startup: 60s
  checkpoint_every: 30m
workload:
  log: thetagpu
  classify:
    - {when: {estimate_at_most: 15m, gpus_at_most: 8}, set: {kind: debug}}
    - {set: {min_runtime: estimate}}
  windows:
    length: 7d
    periods: {train: [98d, 189d], validation: [189d, 224d], test: [245d, 308d]}
