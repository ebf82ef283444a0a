#!/bin/sh
# Accounts, shares, QOS and limits, written by gpuyard export-config. They are listed at the end.
#
#   sh sacctmgr.sh CLUSTER           shows what would change on that cluster
#   sh sacctmgr.sh CLUSTER --apply   writes a script that undoes it, and then changes it
#
# Run it as Slurm's administrator. It removes nothing, and can be run again.
set -euf
cluster=${1:-} mode=${2:-} changes='' undo='' notes='' named=' ' absent='' own='' last=''
nl='
'

fail() { printf 'sacctmgr.sh: %s\n' "$*" >&2 && exit 1; }
note() { notes=$notes$nl$*$nl; }
has() { printf '%s\n' "$1" | tr , '\n' | grep -qixF -- "$2"; } # LIST ITEM
seconds() { awk -F'[-:]' 'NF { print (((NF > 3) * $1 * 24 + $(NF-2)) * 60 + $(NF-1)) * 60 + $NF }'; }

# Each call of sacctmgr takes a third of a second, so each table is read once.
table() { echo "$2" | tr , '|' && sacctmgr --noheader --parsable2 show "$1" "format=$2"; }
pick() { # TABLE COLUMNS 'COLUMN=VALUE...'
  printf '%s\n' "$1" | awk -F'|' -v columns="$2" -v where="${3:-}" '
    NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; split(where, tests, " "); next }
    { for (t in tests) {
        split(tests[t], test, "=")
        if (tolower($at[test[1]]) != tolower(test[2])) next
      }
      n = split(columns, shown, ",")
      for (i = 1; i <= n; i++) printf "%s%s", $at[shown[i]], i < n ? "|" : "\n" }'
}
of_account() { pick "$associations" "$2" "Cluster=$cluster Account=$1 User="; }

# What Slurm prints goes into commands, so it must not be anything that a shell would act on.
plain() {
  case $1 in *[!A-Za-z0-9_.,:@/=+-]*) fail "cannot quote '$1', so nothing was changed." ;; esac
}

# A setting joins the last command if that was about the same thing.
plan() { # WHAT_IT_DOES COMMAND COMMAND_THAT_UNDOES_IT [WHAT_IT_IS_ABOUT]
  printf '%s\n' "$1"
  if [ -n "$last" ] && [ "$last" = "${4:-}" ]; then
    changes="$changes ${2##* }"
  else
    changes=$changes$nl$2 last=${4:-}
  fi
  undo=${3:+"sacctmgr -i $3 || status=1$nl"}$undo
}

setting() { # WHOSE SELECTION KEY VALUE [VALUE_NOW, unless the whole thing is new]
  was=${5:-} none=-1 unit='' about=$2
  case $3 in
  *TRES*) unit=gres/gpu= was=$(printf '%s\n' "$was" | tr , '\n' | sed -n 's|^gres/gpu=||p') ;;
  GraceTime) was=$(echo "$was" | seconds) ;; # it is shown as a time, but set as a number
  Preempt) none='' ;;
  Parent) about='' ;;
  esac
  plain "$was"
  [ "$was" != "$4" ] || return 0
  plan "$1: $3 ${was:+$unit}${was:-none} -> $unit$4" "modify $2 set $3=$unit$4" \
    "${5+modify $2 set $3=$unit${was:-$none}}" "$about"
}

account() { # NAME PARENT
  named="$named$1 " was=$(of_account "$1" ParentName)
  if [ -n "$was" ]; then
    account_setting "$1" Parent "$2" ParentName
  else
    plan "account $1: new, under $2" "add account name=$1 cluster=$cluster parent=$2" \
      "delete account name=$1 cluster=$cluster" "account name=$1 cluster=$cluster"
  fi
}

account_setting() { # NAME KEY VALUE [COLUMN]
  row=$(of_account "$1" "Account,${4:-$2}")
  setting "account $1" "account name=$1 cluster=$cluster" "$2" "$3" ${row:+"${row#*|}"}
}

others_under() { # PARENT THE_SHARES_THAT_WERE_GIVEN
  others=$(pick "$associations" Account,Fairshare "Cluster=$cluster ParentName=$1 User=" |
    awk -F'|' -v named="$named" \
      '!index(named, " " $1 " ") { printf "%s%s (%s)", n++ ? ", " : "", $1, $2 }')
  [ -z "$others" ] || note "Under $1, the scenario's accounts get $2 shares in all. These are" \
    "not in the scenario, and keep the shares that they have: $others."
}

user_setting() { # NAME KEY VALUE
  rows=$(pick "$associations" "Account,Partition,$2" "Cluster=$cluster User=$1")
  [ -n "$rows" ] || has "$absent" "$1" || absent=${absent:+$absent,}$1
  while IFS='|' read -r within partition value; do
    [ -n "$within" ] || continue
    plain "$within$partition"
    setting "user $1 in $within${partition:+ on $partition}" \
      "user name=$1 cluster=$cluster account=$within partition=$partition" "$2" "$3" "$value"
  done <<ROWS
$rows
ROWS
}

qos() { # NAME
  ! has "$qos_of_others" "$1" || fail "another cluster uses the QOS $1, and a change would reach" \
    "it too. Take the limits on that QOS out of the scenario. Nothing was changed."
  has "$all_qos" "$1" || plan "QOS $1: new" "add qos name=$1" "delete qos name=$1" "qos name=$1"
  all_qos=$all_qos,$1
}

qos_setting() { # NAME KEY VALUE
  row=$(pick "$qos_table" "Name,$2" "Name=$1")
  setting "QOS $1" "qos name=$1" "$2" "$3" ${row:+"${row#*|}"}
}

qos_flag() { # NAME FLAG
  row=$(pick "$qos_table" Name,Flags "Name=$1")
  has "${row#*|}" "$2" ||
    plan "QOS $1: add the flag $2" "modify qos name=$1 set Flags+=$2" \
      "${row:+modify qos name=$1 set Flags-=$2}"
}

offer() { # QOS...
  root="modify account name=root cluster=$cluster set" row=$(of_account root QOS) new=''
  for name; do has "$row" "$name" || new=${new:+$new,}$name; done
  [ -z "$new" ] || plan "account root: allow the QOS $new" "$root QOS+=$new" "$root QOS-=$new"
}

finish() {
  [ -z "$absent" ] || note "These users are not on $cluster, so their limits are NOT set:" \
    "$absent. Add them to their accounts, and run this again."
  if [ -z "$changes" ]; then
    echo "There is nothing to change."
  elif [ -z "$mode" ]; then
    note "Nothing was changed. To make these changes, add --apply."
  else
    file=undo-$cluster-$(date +%Y%m%d-%H%M%S)-$$.sh
    printf '#!/bin/sh\n# Undoes one run of sacctmgr.sh.\nstatus=0\n%sexit $status\n' "$undo" >"$file"
    while read -r change; do
      # sacctmgr also fails when a thing is already as asked.
      [ -z "$change" ] || said=$(sacctmgr -i $change 2>&1 </dev/null) || case $said in
      *"Nothing modified"*) ;;
      *) fail "sacctmgr $change: $said${nl}To undo what was done before it: sh $file" ;;
      esac
    done <<CHANGES
$changes
CHANGES
    note "Done. To undo it: sh $file"
  fi
  printf '%s' "$notes"
  [ -z "$mode" ] || [ -z "$absent" ]
}

command -v sacctmgr >/dev/null || fail "sacctmgr is not on the PATH."
associations=$(table associations \
  Cluster,Account,User,Partition,ParentName,Fairshare,GrpTRES,GrpJobs,QOS,DefaultQOS)
clusters=$(pick "$associations" Cluster "Account=root User=")
case $#$mode in 1 | 2--apply) ;; *) cluster='' ;; esac
plain "$cluster"
[ -n "$cluster" ] && printf '%s\n' "$clusters" | grep -qxF -- "$cluster" ||
  fail "run it as: sh sacctmgr.sh CLUSTER [--apply]. The clusters are:" $clusters
has "$(table tres Type,Name)" 'gres|gpu' ||
  fail "Slurm does not count GPUs. Add gres/gpu to AccountingStorageTRES, and restart slurmctld."
columns=Name,Priority,UsageFactor,Flags,Preempt,PreemptExemptTime,GraceTime,GrpTRES,GrpJobs
qos_table=$(table qos $columns,MaxTRESPerUser,MaxJobsPerUser,MaxTRESPerAccount,MaxJobsPerAccount)
all_qos=$(pick "$qos_table" Name)
qos_of_others=$(pick "$associations" Cluster,QOS | awk -F'|' -v c="$cluster" '$1 != c { print $2 }')
# A QOS belongs to the whole database, so where there are other clusters, this one gets its own.
if [ "$clusters" != "$cluster" ]; then
  own=-$cluster
  note "Other clusters share this database, so the name of each QOS of the scenario ends in $own." \
    "Use those names in slurm.conf and with sbatch --qos."
fi

