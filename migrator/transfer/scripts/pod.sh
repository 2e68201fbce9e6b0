# shellcheck shell=sh disable=SC2034,SC2154
# What a pod does in its own way. It sees folders through mounts, which stand for their exports.
export TMPDIR=/scratch
own_base=/scratch

# Process 1 gets only the signals that it traps, and a shell runs a trap only while it waits.
start() {
  run=/scratch
  trap 'exit 143' TERM INT
  serve in_the_background "$@"
}

in_the_background() {
  "$@" &
  wait $!
}

# The entry point of a run's program.
work() { "$@"; }

# Each mount has a device number of its own.
identity_format() { echo %i; }

# A mount shows what pods see.
hidden_mount() { :; }

on_destination() { (cd "$target" && "$@") || abort; }

exec_rsync_on() { # OPTION... SOURCE...
  set -f # The filters have wildcards.
  # shellcheck disable=SC2086
  exec rsync ${acl_filter-} $xattr_filters "$@" "$target/"
}

exec_rsync() { exec_rsync_on "$@" ./; }

meet_sides() {
  enter "$destination_export" "$destination"
  target=$PWD
  enter "$source_export" "$source"
  # shellcheck disable=SC2046
  leave_snapshots_alone $(on_destination snapshot_folders)
}

take_fingerprint() { # EXPORT PATH
  enter "$1" "$2"
  tool=${tool:-job2}
  if [ "$tool" = job3 ]; then
    listing=/scratch/listing.$(stat -c %i .)
    fingerprint_with_agent "Give --image mover=REF that has python3."
  else
    say_fingerprint
  fi
}

# Prints how the agent takes the current folder, or why it cannot.
judge_mount() { # WHETHER IT IS A PV
  has_mount_inside && echo nested && return
  case $(stat -f -c %t .) in
    6969) echo mount ;;
    # ext, XFS, btrfs, ZFS, F2FS, overlay and tmpfs. An export on the node itself has other clients.
    ef53 | 58465342 | 9123683e | 2fc12fc1 | f2f52010 | 794c7630 | 1021994)
      if [ "$1" ]; then echo disk; else echo mount; fi
      ;;
    *) echo foreign ;;
  esac
}

pass() {
  tool=job2 copy_options="$copy_options --modify-window=-1"
  [ -z "${key-}" ] || end_other_runs
  meet_sides
  require_sides_apart
  if [ "$look_for_acls" ]; then
    refuse_acls source "$(find_acls)" "$source_acls_tolerated"
    refuse_acls destination "$(on_destination find_acls)" "$destination_acls_tolerated"
  else
    export acl_filter=--filter=+x_system.nfs4_acl
  fi
  prepare_pass "${live:+try_a_posix_acl}"
  if [ -s "$run/acl-sample" ] && ! is_dropped acls; then say lacking "acls $(cat "$run/acl-sample")" && abort; fi
  if [ "${key-}" ]; then
    start_agent
  else
    say method job
    plain_pass
  fi
}

start_agent() {
  source_kind=$(judge_mount "$source_is_a_pv")
  target_kind=$(on_destination judge_mount "$destination_is_a_pv")
  if drops_something; then target_kind=drops; fi
  find_python || target_kind=no-python
  for kind in "$source_kind" "$target_kind"; do
    case $kind in mount | disk) ;; *) say plain "$kind" && return ;; esac
  done
  export target
  copy_with_agent source="$source_kind" destination="$target_kind" coarse= clients= \
    nfs4_acls="$([ "$look_for_acls" ] && echo refused || echo kept)"
}

# For the agent, of an entry that has changed since all were looked at.
refuse_acl_of() { # MODE PATH
  lists=$(mktemp -d)
  printf '%s\0' "$2" >"$lists/paths"
  # In a list, the root would stand for all that it holds.
  case $2 in
    .) found=$(judge_acls "$1" --exclude='*') ;;
    *) found=$(judge_acls "$1" --from0 --files-from="$lists/paths" --no-implied-dirs) ;;
  esac
  rm -rf "$lists"
  refuse_acls source "$(echo "$found" | head -n 1)" "$source_acls_tolerated"
}

require_sides_apart() {
  one=$source_name${PWD#"$source_export"} other=$destination_name${target#"$destination_export"}
  # Two addresses can serve the same files.
  if is_within "$one" "$other" || is_within "$other" "$one" ||
    [ "$(stat -c '%i %z' .)" = "$(stat -c '%i %z' "$target")" ]; then
    fail "the destination is the source, holds it or lies inside it" \
      "Choose a destination outside the source, with --nfs-path."
  fi
  [ "$destination" = "$destination_export" ] || [ "$target" != "$destination_export" ] ||
    refuse root "$destination"
}

refuse_acls() { # SIDE FOUND TOLERATED
  [ "$2" ] || return 0
  case " $3 " in *" ${2%% *} "*) return 0 ;; esac
  say "$1_acls" "$2"
  abort
}

# rsync fails on an ACL that it cannot set, but leaves the file there with the mask for its group.
# So one is tried first, on an empty stand-in. For the way it is found, see judge_acls.
try_a_posix_acl() {
  # shellcheck disable=SC2086
  sample=$(rsync $exclusions --dry-run --recursive --existing --xattrs --8-bit-output --out-format='%i %n' \
    --filter='+x system.posix_acl_access' --filter='-x *' --remote-option=--fake-super ./ ./ \
    2>/dev/null | sed -n '/\\#/d; s/^.[fd].\{8\}x //p' | head -n 1)
  [ "$sample" ] || return 0
  trial=$target/$PROBE
  mkdir -p "$trial" && chmod 700 "$trial"
  [ -d "./$sample" ] || truncate -s "$(stat -c %s "./$sample")" "$trial/sample" || :
  case $sample in */) set -- --exclude='*' ;; *) set -- --size-only --append ;; esac
  rsync --dirs --acls "$@" "./$sample" "$trial/sample" 2>"$run/errors" || :
  rm -rf "$trial"
  if grep -q 'set_acl.*supported' "$run/errors"; then echo "$sample" >"$run/acl-sample" && echo acls; fi
}

# Takes away the empty lost+found of a new file system, which no app has seen on NFS.
#
# Two PVs that look unlike can lead to one folder, which is empty until a copy begins. So each volume
# marks its folder, with an mtime in the 1970s that the copy replaces.
mark_volume() { # EXPORT PATH
  enter "$1" "$2"
  rmdir lost+found 2>/dev/null || :
  is_empty || return 0
  require_no_other_mark
  touch -d "@$own_mark" . 2>/dev/null || :
}

require_no_other_mark() {
  ls >/dev/null # makes an NFS client ask its server
  found=$(stat -c %Y .)
  [ "$found" = "$own_mark" ] || [ $((found >> 27)) != 1 ] ||
    fail "its provisioner gave the same folder to another new volume" \
      "Run \`migrate abort\`, then plan again with a class that gives each volume its own."
}

# Whether every file in each folder can be read, and how much it holds.
try_sources() { # EXPORT PATH ...
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    if [ -z "$trouble" ]; then
      # In a folder that is in use, files come and go.
      find_in_volume -type f -exec head -q -c 0 {} + 2>"$run/errors" ||
        say denied "$(grep -v 'No such file' "$run/errors" | head -n 1)"
      say size "$(measure)"
      [ -z "$look_for_acls" ] || say acls "$(find_acls)"
    fi
    shift 2
  done
}

# What rsync is there, whether owners can be set in the folder, and its room.
try_export() { # EXPORT PATH
  enter "$1" "$2"
  say rsync_version "$(rsync --version 2>&1 || :)"
  say room "$(room_here)"
  remove_probe 2>/dev/null || :
  if ! { mkdir -m 755 "$PROBE" && touch "$PROBE/file"; } 2>"$run/errors"; then
    say unwritable "$(head -n 1 "$run/errors")"
  elif chown 54321:54321 "$PROBE/file" 2>/dev/null && [ "$(stat -c %u:%g "$PROBE/file")" = 54321:54321 ]; then
    [ -z "$look_for_acls" ] || say acls "$(cd "$PROBE" && find_acls)"
  else
    say squashed
  fi
  remove_probe 2>/dev/null || :
}
