# What version 0.1.0 first made public. Programs rely on it, so a name leaves it only with a line in
# CHANGELOG.md.
calls:
  gpuyard:simulate: scenario, policy=None, *, seed=0, out=None
  gpuyard:evaluate: scenarios, policies, *, seeds=range(1000000, 1000020), out=None, threads=None,
    ray=None, progress=None
  gpuyard:train: scenarios=(), *, out, config=None, resume=False, device='auto', threads=None,
    ray=None, progress=None, **options
  gpuyard:import_log: path, out, *, format=None, map=None, fields=None, queues=(), running=False,
    gpus=None, gpus_per_host=None, nodes=None, shares=None, config=None, preemption=True,
    split=False, window=None, anonymize=False
  gpuyard:compare: a, b, *, seeds=range(1000000, 1000020), out=None, threads=None, progress=None
  gpuyard:sweep: scenario, key, values, policies=(), *, measures=(), seeds=range(1000000,
    1000020), out=None, threads=None, progress=None
  gpuyard:decide: snapshot, policy='pretrained', *, timeout=None, max_evictions=None
  gpuyard:Scheduler: policy='pretrained', *, state=None, timeout=None
  gpuyard:take_snapshot: view
  gpuyard:explain_job: run, job
  gpuyard:explain_policy: policy, scenario='ai2-256', *, seed=0
  gpuyard:export_onnx: policy, out
  gpuyard:load_scenario: source, changes=None
  gpuyard:load_policy: source
  gpuyard:Candidate: job, pool, verb='start', victims='rank'
  gpuyard.envs:ClusterEnv: scenario='ai2-256', *, max_candidates=128, weights=None, strict=False,
    observation=None, observation_space=None, reward=None, candidates=None, render_mode=None
  gpuyard.envs.sb3:SB3Env: env
  gpuyard.envs.sb3:SB3VecEnv: num_envs, scenario='ai2-256', **options
commands:
  demo: --out --minutes
  simulate: --out --policy --seed --set
  train: --out --algo --steps --minutes --seed --seeds --init --teacher --drop-feature --variants
    --set --config --option --resume --device --threads --ray
  eval: --policy --out --seeds --set --threads --ray
  import: --out --format --map --fields --queue --running --nodes --gpus --gpus-per-host --shares
    --sshare --config --preemption --no-preemption --split --window --anonymize
  compare: --out --set --set-a --set-b --seeds --threads
  sweep: --out --policy --measure --set --seeds --threads
  study: --out --seeds --threads
  explain: --job --policy --seed
  export: --out
  list: ''
  leaderboard run: --out --name --method --training-seed --steps --cpu-hours --threads --ray
  leaderboard verify: --seeds --threads
  leaderboard build: --out
  serve http: --policy --host --port --max-mb --timeout --state
  serve slurm: --policy --scenario --state --apply --release --partition --lease --interval
    --passes --evictions-per-minute --timeout --metrics-port --metrics-host
  serve kubernetes: --policy --scenario --state --apply --release --namespace --scheduler-name
    --kubeconfig --interval --passes --evictions-per-minute --timeout --metrics-port --metrics-host
training_options: scenarios changes algo steps minutes seed init teacher first_guess drop_features
  variants weights measure validation_seeds width envs rollout minibatch learning_rate discount_hours
  credit_hours wait_penalty inference population episodes sigma pace
CANDIDATE_FEATURES: starts_funded starts_unallocated holds fair_share_pick fifo_pick debug
  large gang size pool_fraction wait long_wait estimate no_estimate protection priority requeued
  fragile constrained overtakes backlog team_rank team_usage team_running team_shortfall team_at_risk
  large_x_estimate pressed_start pressed_shortfall pressed_running pressed_size small_wait
  pressed_small host_wait gang_wait claimed_shortfall claimed_small slowness slowness_x_size
  slowness_x_estimate leftover soft_leftover breaks_soft_host outlasts_host evicted_unallocated
  evicted_funded largest_victim victim_outranks victim_shortfall lost_work lost_per_gpu backfills
  takes_over taken_size taken_cleared delays_debug delays_small slowness_x_work crowds_holder
  last_room evicts_last_room taken_wait taken_at_risk spare_size spare_wait spare_estimate
  spare_slowness spare_leftover spare_on_held spare_last_gpus spare_headroom spare_last_in_pool
  spare_soft_host spare_exposure hold_size hold_time hold_cleared hold_slowness replaces replaced_size
  replaced_wait replaced_time replaced_cleared replaced_rank renews renewal_gain moves_pool
  replaced_at_risk interactive inference opted_out dependants limited spans_racks neighbours
  unused_slice memory_fill price near_cap pool_rank
CLUSTER_FEATURES: free unallocated exposed soft_hosts down fast_unallocated debug_queue small_queue
  large_queue deep_queue unallocated_queue longest_wait held fair_share_waits shortfall underserved
  falling_behind week eviction_cost speed_spread pressure draining blocked claimed
routes: POST /decide, POST /schedule, GET /health, GET /metrics
scenarios: ai2-88 ai2-256 ai2-1024 bursty campus-192 flaky frontier-512 gangs inference-mix
  overloaded shared-gpus
log_formats: sacct kubernetes swf helios helios-tenants helios-trace philly thetagpu itp alibaba
  table
policies:  # each with its settings
  fifo: placement
  fair-share: placement
  fair-share-plus: placement
  sjf: placement hold
  easy-backfill: placement hold
  priority: placement hold
  static-quota: placement hold
  slurm: placement age_weight fair_share_weight size_weight priority_weight max_age half_life period
    favour_small backfill reservations
  kueue: placement hold
  kai: placement hold quota k
  tiresias: placement hold first_threshold second_threshold discrete
  fastest-gpu: placement hold
  utilization-aware: placement hold size_weight memory_weight runtime_weight
  random: ''
  pretrained: ''
  tuned-linear: ''
scenario_keys:
  Spec: format description unseen policy cluster budgets rules workload warmup horizon events
    failures speeds cpu_hosts services budget_changes
  Budget: share pools max_gpus children
  BudgetChange: at budget share pool
  Classification: when set
  Condition: team user queue qos workload gpus_at_least gpus_at_most estimate_at_least
    estimate_at_most
  CpuHosts: hosts sessions_per_host
  Failures: fault_every repair_after sudden drain person_after
  Generate: funded_load unallocated_load debug_per_gpu_day sizes unallocated_sizes duration_median
    duration_sigma estimated estimate_bias estimate_sigma min_runtimes burstiness daily_swing
    weekend_dip patience high_priority one_gpu_type funded_patience workloads gpu_memory_gb
    understated_memory sessions_per_gpu_day session_busy cpu_only_sessions squatting opted_out
    dependent time_limits
  HostEvent: at fail drain repair_after
  Pool: name gpu hosts gpus_per_host speed gpu_memory_gb cpus memory_gb taints hosts_per_rack
    cross_rack_speed mig time_slices price
  Rules: window half_life max_min_runtime preemption evictable tick estimates dispatch_delay
    eviction_delay startup checkpoint_every checkpoint_time checkpoint_mode grace_period
    restorable_state restore_time
  Service: name team gpus gpu_types peak_replicas trough peak_hour scaling lead priority
  Split: train validation test
  Terms: kind min_runtime resumable priority
  Windows: split length jobs training_load_scale
  Workload: jobs generate classify windows load_scale resumable_share
job_columns: id submit duration gpus team user workload min_runtime estimate priority resumable kind
  gpu_types hosts gpu_memory_gb cpus memory_gb tolerations patience queue qos recorded_wait
  gpu_memory_used_gb busy preemptible after begin time_limit until service
view:
  candidates: job pool verb victims fair_share fifo
  jobs: job id team status job_class funded estimate estimated_end gpus slice preemptible kind
    workload gpu_memory_gb time_limit until priority protection resumable submit queued_since
    first_start preemptions hold_pool pool start protected_until
  blocked: job gpus begin after
  hosts: name pool state gpus free rack held
  placements: job host gpus
  pools: name gpu deadline slices free gpus gpus_per_host speed price holder
  teams: name usage demand running max_gpus share rank over week_owed week_delivered
