# shellcheck shell=sh disable=SC2034,SC2154
# Gives a pass, or a fingerprint, to the agent where that can do it, and else to plain.sh.

serve_agent() { find_python && run_agent peer state="$state" left_alone="$*"; } # NAME...

look_out() { find_python && run_agent lookout <&4; }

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

# Sets `ctime_trust` as well: the same, or no-python.
judge_folder() {
  judge_ctime
  ctime_trust=$ctime
  if suits_agent $ctime && ! find_python; then ctime_trust=no-python; fi
}

suits_agent() { [ "$1" = trusted ] || [ "$1" = freezes ]; }

inspect_passes() { # EXPORT PATH ...
  probed=
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    if [ -z "$trouble" ]; then
      judge_folder
      say ctime_trust "$ctime_trust"
      device=$(stat -c %d .)
      if suits_agent "$ctime_trust" && [ "$device" != "$probed" ]; then
        probed=$device watchable=1
        run_agent probe || watchable=
      fi
      say watchable "${watchable-}"
      say real_path "$PWD"
      say snapshots "$(snapshot_folders | xargs)"
      say hidden_mount "$(hidden_mount)"
      say may_list_clients "$(! are_states_safe || echo 1)"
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
  if drops_something; then target_trust=drops; fi
  for ctime_trust in "$source_trust" "$target_trust"; do
    if ! suits_agent "$ctime_trust"; then
      say method "$ctime_trust"
      plain_pass
      return
    fi
  done
  if [ "$watch" ] && ! are_states_safe && has_clients; then say unlisted "$(uname -r)"; fi
  start_agent
}

# For an order to a parked agent that must copy nothing: the app may be running on the destination.
look_again() {
  meet_sides
  fit_options
  if suits_agent "$source_trust" && suits_agent "$target_trust"; then start_agent; else say moved; fi
}

start_agent() {
  export target exact is_old_rsync
  copy_with_agent source="$source_trust" destination="$target_trust" nfs4_acls= \
    coarse="$([ "$exact" ] || echo 1)" clients="$(! are_states_safe || echo 1)"
}

# In the form of `tool`, to be compared with an earlier one; with none, in the best form here.
take_fingerprint() { # EXPORT PATH
  enter "$1" "$2"
  judge_folder
  [ "$ctime" != trusted ] || say ctime_holds
  if [ -z "$tool" ]; then
    tool=sh2
    if suits_agent "$ctime_trust"; then tool=2; fi
    [ "$ctime_trust" != trusted ] || content=
  fi
  case $tool in
    1) say fingerprint "1:$(digest_of_format_1)" ;;
    2) fingerprint_with_agent "Install python3 there." ;;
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
