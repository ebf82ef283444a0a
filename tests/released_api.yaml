# What version 0.2.0 makes public. Programs rely on it, so a name leaves it only with a line in
# CHANGELOG.md.
calls:
  gpuyard:batched: function=None, *, observation='padded'
  gpuyard:calibrate: imported, out, *, held_out=0.4, threads=None, progress=None
  gpuyard:Candidate: job, pool, verb='start', victims='rank', hosts=None
  gpuyard:compare: a, b, *, seeds=range(1000000, 1000020), objective='cost', measures=(), out=None,
    threads=None, progress=None
  gpuyard:decide: snapshot, policy='pretrained', *, timeout=None, max_evictions=None
  gpuyard:evaluate: scenarios, policies, *, seeds=range(1000000, 1000020), objective='cost',
    measures=(), out=None, threads=None, ray=None, progress=None
  gpuyard:explain_job: run, job
  gpuyard:explain_policy: policy, scenario='ai2-256', *, seed=0, seeds=range(1000000, 1000005)
  gpuyard:export_config: scenario, to, out, *, policy=None, seeds=range(1000000, 1000020),
    threads=None, progress=None
  gpuyard:export_onnx: policy, out, *, sample=None, guards=None, predicts=None
  gpuyard:import_log: path, out, *, format=None, map=None, fields=None, queues=(), running=False,
    gpus=None, gpus_per_host=None, nodes=None, shares=None, config=None, preemption=True,
    split=False, window=None, anonymize=False, qos=None, trim=False, progress
  gpuyard:load_policy: source
  gpuyard:load_scenario: source, changes=None
  gpuyard:Scheduler: policy='pretrained', *, state=None, timeout=None
  gpuyard:Scheduler.close: self
  gpuyard:Scheduler.decide: self, snapshot, *, max_evictions=None
  gpuyard:simulate: scenario, policy=None, *, seed=0, out=None, progress=None
  gpuyard:sweep: scenario, key, values, policies=(), *, second=None, today=None, objective='cost',
    measures=(), seeds=range(1000000, 1000020), out=None, threads=None, progress=None
  gpuyard:take_snapshot: view
  gpuyard:train: scenarios=(), *, out, config=None, resume=False, device='auto', threads=None,
    ray=None, progress=None, seeds=None, **options
  gpuyard:View.fault: self, move
  gpuyard:View.fork: self, seed, seconds=None
  gpuyard.envs:ClusterEnv: scenario='ai2-256', *, max_candidates=128, objective='cost',
    weights=None, strict=False, warm_up_with='fair-share', guards=(), predicts=False,
    observation=None, observation_space=None, reward=None, candidates=None, render_mode=None
  gpuyard.envs:ClusterEnv.action_masks: self
  gpuyard.envs:ClusterEnv.fork: self
  gpuyard.envs:ClusterEnv.play: self, policy, seconds=None
  gpuyard.envs:ClusterEnv.view: self
  gpuyard.envs.sb3:SB3Env: env
  gpuyard.envs.sb3:SB3VecEnv: num_envs, scenario='ai2-256', **options
commands:
  demo: --out --steps --minutes
  simulate: --out --policy --seed --set
  train: --out --algo --network --steps --minutes --seed --seeds --init --teacher --drop-feature
    --variants --objective --set --config --option --resume --device --threads --ray
  eval: --policy --out --seeds --objective --measure --set --threads --ray
  import: --out --format --map --fields --queue --running --nodes --gpus --gpus-per-host --shares
    --sshare --config --qos --trim --preemption --no-preemption --split --window --anonymize
  calibrate: --out --held-out --threads
  compare: --out --set --set-a --set-b --objective --measure --seeds --threads
  sweep: --out --policy --measure --objective --today --set --seeds --threads
  study: --out --seeds --threads
  explain: --job --policy --seed --seeds
  export: --out --sample --greedy
  export-config: --to --out --policy --set --seeds --threads
  fetch: --out
  list: ''
  leaderboard run: --out --name --method --training-seed --steps --cpu-hours --track --scenario
    --seeds --threads --ray
  leaderboard verify: --seeds --spot-check --threads
  leaderboard build: --out
  serve http: --policy --host --port --max-mb --timeout --state
  serve slurm: --policy --scenario --state --apply --release --partition --lease --interval --passes
    --evict --grace --evictions-per-minute --timeout --metrics-port --metrics-host --log-mb
  serve kubernetes: --policy --scenario --state --apply --release --namespace --scheduler-name
    --kubeconfig --lease-namespace --interval --passes --evict --grace --evictions-per-minute
    --timeout --metrics-port --metrics-host --log-mb
  serve report: --state
training_options: scenarios changes algo network steps minutes seed init guards predicts
  drop_features variants objective weights validation_seeds width teacher learning_rate first_guess
  envs rollout minibatch update_epochs clip_coef forks curriculum discount_hours credit_hours
  ent_coef inference population sigma pace wait_penalty episodes measure
losses: owed waste debug_queue small_queue large_queue jct slowdown
guards: priority no-starvation steady-holds
CANDIDATE_FEATURES: starts_funded starts_unallocated holds fair_share_pick fifo_pick debug large
  gang size pool_fraction wait long_wait estimate no_estimate protection priority requeued fragile
  constrained overtakes backlog team_rank team_usage team_running team_shortfall team_at_risk
  large_x_estimate pressed_start pressed_shortfall pressed_running pressed_size small_wait
  pressed_small host_wait gang_wait claimed_shortfall claimed_small slowness slowness_x_size
  slowness_x_estimate leftover soft_leftover breaks_soft_host outlasts_host evicted_unallocated
  evicted_funded largest_victim victim_outranks victim_shortfall lost_work lost_per_gpu backfills
  takes_over taken_size taken_cleared delays_debug delays_small slowness_x_work crowds_holder
  last_room evicts_last_room taken_wait taken_at_risk spare_size spare_wait spare_estimate
  spare_slowness spare_leftover spare_on_held spare_last_gpus spare_headroom spare_last_in_pool
  spare_soft_host spare_exposure hold_size hold_time hold_cleared hold_slowness replaces
  replaced_size replaced_wait replaced_time replaced_cleared replaced_rank renews renewal_gain
  moves_pool replaced_at_risk interactive inference opted_out dependants limited spans_racks
  neighbours unused_slice memory_fill price near_cap pool_rank priority_rank prediction_trust
  work_so_far
CLUSTER_FEATURES: free unallocated exposed soft_hosts down fast_unallocated debug_queue small_queue
  large_queue deep_queue unallocated_queue longest_wait held fair_share_waits shortfall underserved
  falling_behind week eviction_cost speed_spread pressure draining blocked claimed
GRAPH_FEATURES:
  host: size free unallocated exposed speed held draining down
  job: waiting funded debug large size priority resumable age stay protection time_left no_estimate
    priority_rank
  team: share rank over usage running demand shortfall
routes: POST /decide, POST /schedule, GET /health, GET /metrics
scenarios: ai2-88 ai2-256 ai2-1024 ai2-busy-256 ai2-busy-1024 backlog bursty campus-192 flaky
  frontier-512 gangs inference-mix overloaded shared-gpus helios itp-02 itp-04 itp-06 itp-07 itp-08
  itp-09 philly thetagpu venus
log_formats: sacct kubernetes swf helios helios-log helios-tenants helios-trace acme philly thetagpu
  itp alibaba table
policies:  # each with its settings
  easy-backfill: placement hold
  fair-share: placement
  fair-share-plus: placement
  fastest-gpu: placement hold
  fifo: placement
  kai: placement hold quota k consolidation
  kueue: placement hold admission_fair_sharing half_life period
  priority: placement hold
  qssf: placement hold
  sjf: placement hold
  slurm: placement age_weight fair_share_weight size_weight priority_weight debug_weight max_age
    half_life period favour_small backfill reservations preempt
  static-quota: placement hold
  tiresias: placement hold first_threshold second_threshold discrete
  utilization-aware: placement hold size_weight memory_weight runtime_weight
  kai-tuned: ''
  kueue-tuned: ''
  slurm-tuned: ''
  random: ''
  pretrained: ''
  tuned-experts: ''
  learned-linear: ''
  tuned-linear: ''
scenario_keys:
  Spec: format description assumptions counted_in unseen policy cluster budgets rules workload
    warmup horizon events failures speeds cpu_hosts services budget_changes limits capacity
    calibration
  Budget: share pools max_gpus children
  BudgetChange: at budget share pool
  Calibration: trusted warning guesses
  CapacityPeriod: at until fraction pool
  Classification: when set
  Condition: team user queue qos workload gpus_at_least gpus_at_most estimate_at_least
    estimate_at_most
  CpuHosts: hosts sessions_per_host
  Failures: fault_every repair_after sudden drain person_after
  Fill: seed teams gpu_types
  Generate: funded_load unallocated_load debug_per_gpu_day sizes unallocated_sizes duration_median
    duration_sigma repetition estimated estimate_bias estimate_sigma min_runtimes burstiness
    daily_swing weekend_dip patience high_priority one_gpu_type funded_patience workloads
    gpu_memory_gb understated_memory sessions_per_gpu_day session_busy cpu_only_sessions squatting
    opted_out dependent time_limits
  HostEvent: at fail drain repair_after
  Limit: when per max_gpus max_jobs fitted
  Periods: train validation test
  Pool: name gpu hosts gpus_per_host speed gpu_memory_gb cpus memory_gb taints hosts_per_rack
    cross_rack_speed mig time_slices price
  Rules: window half_life max_min_runtime preemption evictable tick estimates dispatch_delay
    eviction_delay startup restore_time checkpoint_every checkpoint_time checkpoint_mode
    grace_period restorable_state
  Service: name team gpus gpu_types peak_replicas trough peak_hour scaling lead priority
  Split: train validation test
  Terms: kind min_runtime resumable priority
  Windows: split periods length jobs lead_in training_load_scale
  Workload: jobs log fill start_date generate classify windows resample load_scale resumable_share
job_columns: id submit duration gpus team user workload min_runtime estimate priority resumable kind
  gpu_types hosts gpu_memory_gb cpus memory_gb tolerations patience queue qos recorded_wait
  gpu_memory_used_gb busy preemptible after begin time_limit until service
view:
  candidates: job pool verb victims fair_share fifo
  jobs: job status job_class estimate estimated_end slice gpus priority protection submit
    queued_since first_start preemptions hold_pool pool start protected_until funded preemptible
    resumable team id kind workload user gpu_memory_gb time_limit until
  blocked: job gpus begin after
  finished: job status job_class gpus priority submit first_start end preemptions duration team id
    kind workload user gpu_memory_gb time_limit until estimate
  hosts: state free held host name pool gpus rack
  placements: job host gpus
  pools: deadline free holder name gpu gpus gpus_per_host speed price slices
  teams: usage demand running share week_owed week_delivered rank over name max_gpus
