# shellcheck shell=sh disable=SC2154
# The lock of a copy. Each attempt is a run, with a random id that names its folder and stands in
# the environment of all its processes. A run records itself, then ends every other run of the
# same copy before it writes: so the newest wins, and a reused process id is never signalled.

find_base() {
  base=${own_base-/var/tmp}
  [ -d "$base" ] && [ -w "$base" ] || base=/tmp
}

with_scratch_folder() { # FUNCTION WORD...
  find_base
  run=$(mktemp -d "$base/nfs-migrator.XXXXXX")
  (
    trap 'rm -rf "$run"' EXIT
    "$@"
  )
}

find_state() {
  find_base
  home=$base/nfs-migrator-$(id -u)
  state=$home/$key
  run=$state/run.$run_id
  if [ -e "$home" ] || [ -L "$home" ]; then check_home; fi
}

check_home() {
  # shellcheck disable=SC3067 # dash, bash and BusyBox all have -O
  [ ! -L "$home" ] && [ -O "$home" ] && [ "$(stat -c %a "$home")" = 700 ] && return
  # Another copy may have removed it just now, while it was empty.
  [ ! -e "$home" ] && [ ! -L "$home" ] ||
    fail "$home is not a private folder of this login" "Remove it, then run the command again."
}

open_run() {
  find_state
  for volume in "$@"; do
    ! is_within "$(cd -P "$base" && echo "$PWD")/${home##*/}" "$volume" ||
      fail "the volume holds $home, where the copy keeps its state" "Use --mover job."
  done
  # Another copy's `forget` may remove the empty home at this very moment.
  mkdir -p "$run" 2>/dev/null || mkdir -p "$run"
  check_home
  # shellcheck disable=SC2016
  printf '%s\nrun=%s state=%s\nwork "$@"\n' "$program" "$run" "$state" >"$run/program" 2>/dev/null || {
    rm -rf "$run"
    fail "the disk is full where the lists are kept ($home)" "Free space there, then run the command again."
  }
}

end_run() { # FOLDER
  # With its program gone, nothing more can start in this run's name.
  rm -f "$1/program"
  tries=0 quiet=0
  # A process may fork and exit between two looks, so one empty look is not enough.
  while [ $quiet -lt 2 ]; do
    pids=$(printf '%s\n' /proc/[0-9]*/environ |
      xargs grep -ls "MIGRATE_RUN=${1##*.}" | cut -d / -f 3)
    if [ -z "$pids" ]; then
      quiet=$((quiet + 1))
      continue
    fi
    # shellcheck disable=SC2086
    kill -KILL $pids 2>/dev/null || :
    quiet=0 tries=$((tries + 1))
    [ $tries -le $((patience + 10)) ] ||
      fail "an earlier copy (process ${pids%%[!0-9]*}) does not end" \
        "It is probably stuck on a disk. Look at it there, then run the command again."
    [ $tries -le 10 ] || sleep 1
  done
  rm -rf "$1"
}

end_other_runs() {
  for other in "$state"/run.*; do
    if [ -d "$other" ] && [ "$other" != "$run" ]; then end_run "$other"; fi
  done
}

close_run() {
  find_state
  end_run "$run"
}

forget() {
  find_state
  end_other_runs
  rm -rf "$state"
  rmdir "$home" 2>/dev/null || :
}

# Runs a function as a run of its own, and ends it when the caller hangs up.
supervise() {
  enter "$source_export" "$source"
  open_run "$PWD"
  # A script that arrives late, from a caller that has moved on, gets no answer and writes nothing.
  # It asks in a subshell, so that a closed pipe does not end it before it has cleaned up.
  status=70
  if (say ready) && read -r answer <&4 && [ "$answer" = go ]; then
    mkfifo "$run/orders"
    obey <&4 >"$run/orders" 2>/dev/null &
    listener=$!
    status=0
    MIGRATE_RUN=$run_id sh "$run/program" "$@" 4<&- 7<"$run/orders" || status=$?
    [ -f "$run/program" ] || say superseded
    kill $listener 2>/dev/null || :
  fi
  if [ $status = 0 ] && [ -z "$peer" ]; then rm -rf "$run"; else end_run "$run"; fi
  # A comparison keeps nothing, and nobody would clear up after one whose caller was killed.
  rmdir "$state" "$home" 2>/dev/null || :
  return $status
}

# Under a bandwidth limit, the copies of one command take turns. Other orders are for the agent.
obey() {
  while read -r order; do
    case $order in
      pause) : >"$run/paused" && signal_sender STOP ;;
      resume) { [ ! -e "$run/paused" ] || rm -f "$run/paused"; } && signal_sender CONT ;;
      quit) break ;;
      *) printf '%s\n' "$order" ;;
    esac
  done
  end_run "$run"
}

signal_sender() { if read -r sender <"$run/sender"; then kill -"$1" "$sender" || :; fi; }

tell_progress() {
  [ "${run-}${key-}" ] || return 0
  [ "${run-}" ] || find_state
  report_progress
}
