#!/bin/sh
# Frees the jobs that gpuyard has tied to nodes, whenever no daemon holds the lease.
#
#   sh watcher.sh [PARTITION [SECONDS_BETWEEN_LOOKS]]
#
# A job's ReqNodeList never expires, and cannot be cleared while the job runs. So a job that is
# requeued after the daemon has gone would wait for the same nodes for ever. gpuyard ends each
# list that it sets with two commas, which sbatch and srun drop from a user's own. This needs only
# scontrol and an operator's rights, and ends once there is no lease and no such job.
partition=${1:-} pause=${2:-5}
gate=gpuyard${partition:+-$(printf %s "$partition" | tr '[:upper:]' '[:lower:]')}
ended=' JobState=(COMPLETED|CANCELLED|FAILED|TIMEOUT) '
exec 2>/dev/null
echo "$(date) Process $$ is watching."

tied() { grep ' ReqNodeList=[^ ]*,, ' | grep -F " Partition=${partition:+$partition }"; }
waiting() { # An array's last task has the id of the whole array, so tasks go by their numbers.
  grep -E ' JobState=(PENDING|EXPEDITING) ' | sed -En \
    -e 's/^JobId=[0-9]+ ArrayJobId=([0-9]+) ArrayTaskId=([0-9]+) .*/\1_\2/p' \
    -e 's/^JobId=([0-9]+) .*/\1/p'
}

# It also ends if Slurm has been removed, or has not answered for a day.
answered=$(date +%s)
while [ -e "${SLURM_CONF:-/}" ] && [ $(($(date +%s) - answered)) -lt 86400 ] && sleep "$pause"; do
  listed=$(scontrol -o show reservations) || continue
  answered=$(date +%s)
  printf '%s\n' "$listed" | grep -q "^ReservationName=$gate .* State=ACTIVE" && continue
  listed=$(scontrol --all -o show jobs) || continue
  listed=$(printf '%s\n' "$listed" | tied | grep -Ev "$ended") || break
  for job in $(printf '%s\n' "$listed" | waiting); do
    # A comment can look like another job's line, so each job is asked for by itself.
    scontrol -o show job "$job" | tied >/dev/null &&
      scontrol update "JobId=$job" ReqNodeList= && echo "$(date) Job $job may use any node again."
  done
done
