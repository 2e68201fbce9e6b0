# shellcheck shell=sh disable=SC2034,SC2154
# Gives a pass, or a fingerprint, to the agent where that can do it, and else to plain.sh.

find_python() {
  [ -z "${python-}" ] || return 0
  for python in python3 /usr/libexec/platform-python python3.14 python3.13 python3.12 python3.11 \
    python3.10 python3.9 python3.8 python3.7 python3.6 /opt/rh/rh-python3*/root/usr/bin/python3 \
    python; do
    # A minimal package lacks part of the standard library.
    command -v "$python" >/dev/null && "$python" -I -S -c '
import sys, _ctypes, concurrent, zlib
sys.exit(sys.version_info < (3, 6))' 2>/dev/null && return
  done
  python=
  return 1
}

run_agent() { MIGRATE_AGENT=$agent "$python" -I -S -B -c "$agent_loader" "$@"; } # ROLE NAME=VALUE...

serve_agent() { find_python && run_agent peer state="$state" left_alone="$*"; } # NAME...

# While nfsd has given a client a write delegation, the file's times stand still. The counter came
# with that feature. A container may not see the counters, though its kernel serves NFS.
may_freeze_ctime() {
  case $(cat /proc/net/rpc/nfsd 2>/dev/null || :) in
    *wdeleg_getattr*) ;;
    '') grep -qw nfsd /proc/filesystems ;;
    *) grep -q 'DELEG.*WRITE' /proc/locks ;;
  esac
}

# Sets `ctime` for the current folder: trusted, freezes, or why the agent cannot list it.
judge_ctime() {
  case $(stat -f -c %T .) in
    ext* | xfs | btrfs | zfs | f2fs | overlay*) ctime=trusted ;;
    # There a mapped page that was read first is written with no fault, and so with no new ctime.
    tmpfs) ctime=freezes ;;
    nfs*) ctime=nfs ;;
    *) ctime=foreign ;;
  esac
  if has_mount_inside; then ctime=nested; fi
  if [ $ctime = trusted ] && may_freeze_ctime; then ctime=freezes; fi
}

# Sets `footing` as well: the same, or no-python.
judge_folder() {
  judge_ctime
  footing=$ctime
  if suits_agent $ctime && ! find_python; then footing=no-python; fi
}

suits_agent() { [ "$1" = trusted ] || [ "$1" = freezes ]; }

inspect_passes() { # EXPORT PATH ...
  probed=
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    if [ -z "$trouble" ]; then
      judge_folder
      say footing "$footing"
      device=$(stat -c %d .)
      if suits_agent "$footing" && [ "$device" != "$probed" ]; then
        probed=$device watchable=1
        run_agent probe || watchable=
      fi
      say watchable "${watchable-}"
    fi
    shift 2
  done
}

pass() {
  tool=sh2
  end_other_runs
  meet_sides
  [ -z "$source_hidden$target_hidden" ] || refuse hidden-mount "${source_hidden:-$target_hidden}"
  prepare_pass ''
  if drops_something; then target_footing=drops; fi
  for footing in "$source_footing" "$target_footing"; do
    if ! suits_agent "$footing"; then
      say method "$footing"
      plain_pass
      return
    fi
  done
  export target exact is_old_rsync
  coarse=1
  [ -z "$exact" ] || coarse=
  clients=1
  are_states_safe || clients=
  if [ -z "$clients" ] && [ "$watch" ] && has_clients; then say unlisted "$(uname -r)"; fi
  run_agent copy clients="$clients" order="$order" watch="$watch" run="$run" state="$state" \
    target="$target" source="$source_footing" destination="$target_footing" coarse="$coarse" \
    keep="$keep" rsync="$copy_options" vanished="$vanished" bwlimit="$bwlimit" \
    harmless="$harmless" left_alone="$left_alone" patience="$patience" <&7
}

# In the form of `tool`, to be compared with an earlier one; with none, in the best form here.
take_fingerprint() { # EXPORT PATH
  enter "$1" "$2"
  judge_folder
  [ "$ctime" != trusted ] || say ctime_holds
  if [ -z "$tool" ]; then
    tool=sh2
    if suits_agent "$footing"; then tool=2; fi
    [ "$footing" != trusted ] || content=
  fi
  case $tool in
    1) say fingerprint "1:$(digest_of_format_1)" ;;
    2)
      find_python || fail "its fingerprint needs Python, which is gone" "Install python3 there."
      run_agent fingerprint content="$content" since="$since" left_alone="$(snapshot_folders)"
      ;;
    *) with_scratch_folder say_fingerprint ;;
  esac
}

# A listing that was cut short gives another digest, which errs on the safe side.
digest_of_format_1() {
  if has_gnu_find && sed -z '' /dev/null 2>/dev/null && join --version >/dev/null 2>&1; then
    find . -printf '%p\0\001%y\001%n\001%s\001%i\001%C@\0' |
      sed -z '1~2{s/\\/\\#134/g; s/\n/\\#012/g; s/\x01/\\#001/g}' | tr '\0' '\n' | paste -d '' - -
  else
    find . -exec stat -c '%n %f %h %s %i %z' {} +
  fi | sort | sha256sum | cut -c -64
}
