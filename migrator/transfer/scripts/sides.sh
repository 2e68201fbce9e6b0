# shellcheck shell=sh disable=SC2034,SC2154
# The two sides of a copy. The source's server does the work, standing in the source folder.
# With `peer` set, the destination is on another server, which holds a run of the same id.
MARK=migrate-output-begins
END_MARK=migrate-output-ends

# The entry point of a run's program.
work() {
  if [ "$1" = as_peer ]; then
    shift
    exec 3>&2
    # shellcheck disable=SC2317,SC2329
    say() { echo "$1: ${2-}" >&3; }
    enter "$destination_export" "$destination"
    printf '\n%s\n' $MARK
  fi
  "$@"
}

# Run on the destination's server, by the caller.
await_source() {
  enter "$destination_export" "$destination"
  open_run "$PWD"
  say run "$run"
}

ssh_to_peer() { # WORD...
  ssh -F /dev/null -T -a -x -e none -p "$peer_port" -l "$peer_user" \
    -o BatchMode=yes -o StrictHostKeyChecking=yes -o HostKeyAlias=destination \
    -o UserKnownHostsFile="$run/known_hosts" -o GlobalKnownHostsFile=/dev/null \
    -o CheckHostIP=no -o IdentityFile=/dev/null -o LogLevel=ERROR -o ConnectTimeout=10 \
    -o ServerAliveInterval=15 -o ControlPath="$run/s" "$@"
}

connect_to_peer() {
  printf 'destination %s\n' "$peer_key" >"$run/known_hosts"
  ssh_to_peer -M -N -f -- "$peer" 2>"$run/ssh.errors" 3>&- || {
    say unreachable "$(cat "$run/ssh.errors")"
    abort
  }
}

# Runs a function of the peer's program, less what the login's profile prints first.
call_peer() { # WORD...
  {
    code=$({
      {
        code=0
        # shellcheck disable=SC2086
        ssh_to_peer -- "$peer" $peer_sudo env "MIGRATE_RUN=$run_id" \
          sh "$peer_run/program" as_peer "$@" 5>&- || code=$?
        echo $code >&5
      } | {
        while read -r line && [ "$line" != $MARK ]; do :; done
        cat
      } >&6
    } 5>&1)
  } 6>&1
  [ "$code" != 255 ] || say unreachable "the connection was lost"
  return "$code"
}

remote_shell() { # HOST WORD..., as rsync calls it
  shift
  call_peer "$@"
}

with_end_mark() {
  "$@"
  echo $END_MARK
}

on_destination() { # FUNCTION WORD...
  if [ "$peer" ]; then
    # A login may print something after each command too.
    peer_said=$(call_peer with_end_mark "$@") || abort
    printf %s "${peer_said%%"$END_MARK"*}"
  else
    (cd "$target" && "$@") || abort
  fi
}

# Runs rsync from the current folder to the destination. No path of a volume is ever part of a
# remote command.
exec_rsync_on() { # OPTION... SOURCE...
  set -f # The filters have wildcards.
  # shellcheck disable=SC2086
  [ "$is_old_rsync" ] || set -- $exact $xattr_filters "$@"
  [ "$peer" ] || exec rsync --super "$@" "$target/"
  exec rsync --super --blocking-io --rsh="sh $run/program remote_shell" "$@" peer:./
}

exec_rsync() { exec_rsync_on "$@" ./; }

# One line: what a pass can go by there, whether times have nanoseconds, its snapshot folders, and
# any hidden mount. rsync compares nanoseconds, and filters xattrs, from 3.1.3 on.
describe_side() {
  judge_folder
  clock=coarse
  case $(stat -c %z .) in *.000000000*) ;; *.*) clock=fine ;; esac
  case $(rsync --version || :) in
    *'version 3.1.'[012]' '*) clock=old-rsync ;;
    '') clock=no-rsync ;;
  esac
  printf '%s\n' "$footing $clock ,$(snapshot_folders | tr '\n' ,) $(hidden_mount)"
}

holds() { # OUTER INNER, by inode, so that a bind mount hides nothing
  inner=$2
  until [ "$1" -ef "${inner:-/}" ]; do
    [ "$inner" ] || return 1
    inner=${inner%/*}
  done
}

meet_sides() {
  target=
  if [ "$peer" ]; then
    connect_to_peer
    on_destination end_other_runs
  else
    enter "$destination_export" "$destination"
    target=$PWD
  fi
  enter "$source_export" "$source"
  if [ -z "$peer" ] && { holds "$PWD" "$target" || holds "$target" "$PWD"; }; then
    fail "they overlap: their real paths are $PWD and $target" \
      "Choose a destination outside the source, with --nfs-path."
  fi
  describe_side >"$run/sides"
  on_destination describe_side >>"$run/sides"
  {
    read -r source_footing source_clock _ source_hidden
    read -r target_footing target_clock target_snapshots target_hidden
  } <"$run/sides"
  # shellcheck disable=SC2046
  leave_snapshots_alone $(echo "$target_snapshots" | tr , ' ')
  exact='' is_old_rsync=
  case $source_clock/$target_clock in
    *no-rsync*) say rsync "127 " && abort ;;
    *old-rsync*) is_old_rsync=1 xattr_filters= ;;
    fine/fine) exact=--modify-window=-1 ;;
  esac
}

try_peer() {
  key=$key.$run_id
  open_run
  printf 'destination %s\n' "$peer_key" >"$run/known_hosts"
  complaint=$(ssh_to_peer -- "$peer" true 2>&1 >/dev/null) && reached=1 || reached=
  rm -rf "$state"
  rmdir "$home" 2>/dev/null || :
  [ "$reached" ] || { say unreachable "$complaint" && abort; }
}
