format: 1
cluster: [{name: main, gpu: H100, hosts: 4, gpus_per_host: 8}]
budgets: {vision: 60, nlp: 40}
workload: {jobs: busy.csv}
