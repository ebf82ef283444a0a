# For the scripts that start servers. They set `dir`, and may set `as`, a command to run them with.

launch() { # NAME COMMAND...
  (cd "$dir" && exec setsid "${as[@]}" "${@:2}") >>"$dir/$1.log" 2>&1 </dev/null &
  echo $! >"$dir/$1.started"
}
end() { # NAME
  [ -f "$dir/$1.started" ] || return 0
  local pid
  pid=$(cat "$dir/$1.started")
  # The id may be another process's by now. Ours all work in the folder.
  ours() { [[ $(readlink "/proc/$pid/cwd")/ == "$dir"/* ]]; }
  if ours; then kill "$pid"; fi
  for _ in $(seq 100); do ours && sleep 0.1 || break; done
  if ours; then kill -9 "$pid"; fi
  rm "$dir/$1.started"
}
await() { # COMMAND...
  for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return || sleep 0.2; done
  echo "Timed out on: $*. The logs are in $dir." >&2
  "$0" stop "$dir"
  exit 1
}
free_ports() { # COUNT
  python3 -c "
import socket
sockets = [socket.create_server(('127.0.0.1', 0)) for _ in range($1)]
print(*(each.getsockname()[1] for each in sockets))"
}
