format: 1
cluster:
  - {name: main, gpu: H100, hosts: 2, gpus_per_host: 8, price: 3}
  - {name: mig, gpu: H100, hosts: 1, gpus_per_host: 1, mig: 3g.40gb}
budgets: {vision: 60, nlp: {share: 40, max_gpus: 16, children: {pretrain: 75, evals: 25}}}
rules: {startup: 60s, checkpoint_every: 30m, checkpoint_time: 10s}
workload: {jobs: jobs.csv}
events: [{at: 2h, fail: main/0, repair_after: 1h}]
