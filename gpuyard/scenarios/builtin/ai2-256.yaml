format: 1
description: 256 GPUs in H100, B200 and B300 pools, shared by 15 teams
cluster:
  - {name: h100, gpu: H100, hosts: 16, gpus_per_host: 8}
  - {name: b200, gpu: B200, hosts: 8, gpus_per_host: 8, speed: 1.6}
  - {name: b300, gpu: B300, hosts: 8, gpus_per_host: 8, speed: 2}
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
  generate: {funded_load: 0.76, patience: 2h}
warmup: 7d
horizon: 35d
