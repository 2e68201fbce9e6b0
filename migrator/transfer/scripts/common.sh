# shellcheck shell=sh disable=SC2034,SC2154
# What every script starts with. POSIX sh with GNU or BusyBox tools.
# Variables in lower case that no script sets come from the caller.
set -eu
umask 077
unset CDPATH POSIXLY_CORRECT
export LC_ALL=C TZ=UTC0
# A NAS keeps rsync where only an interactive login looks, and sudo shortens the PATH.
PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin
PATH=$PATH:/opt/bin:/opt/sbin:/opt/local/bin:/usr/syno/bin:/usr/builtin/bin

# One record for the caller. No file's name holds a NUL, so none can pass for a record. A pod's log
# shows only whole lines.
say() { printf '\0migrate:%s=%s\0\n' "$1" "${2-}" >&3; }

# Ends the whole script, even from a subshell or the middle of a pipeline.
abort() {
  kill -USR1 $$
  exit 70
}
trap 'exit 70' USR1

fail() { # CAUSE FIX
  say cause "$1"
  say fix "$2"
  abort
}

# Runs a function for the caller, who takes silence for a dead connection.
serve() {
  exec 3>&1 4<&0 >/dev/null </dev/null
  say started
  while sleep 1 3>&- && say alive; do tell_progress; done 2>/dev/null 4<&- &
  heart=$!
  trap 'status=$?; kill "$heart" 2>/dev/null || :; say exit "$status"' EXIT
  "$@"
}

has_gnu_find() { find / -maxdepth 0 -printf '' 2>/dev/null; }

is_within() { # PATH ROOT
  case $1/ in "${2%/}"/*) ;; *) return 1 ;; esac
}

is_missing() { # as opposed to hidden by a permission or a failing disk
  case $(ls -d "$1" 2>&1 >/dev/null) in *': No such file or directory') ;; *) return 1 ;; esac
}

# For awk. Paths are compared with a slash at their end, and the kernel's tables escape them in octal.
MOUNT_PATHS='
  function folder_in(field, path, code) {
    while (match(field, /\\[0-7][0-7][0-7]/)) {
      code = substr(field, RSTART + 1, 1) * 64 + substr(field, RSTART + 2, 1) * 8
      path = path substr(field, 1, RSTART - 1) sprintf("%c", code + substr(field, RSTART + 3, 1))
      field = substr(field, RSTART + 4)
    }
    return field == "/" && path == "" ? "/" : path field "/"
  }
  function is_inside(path, outer) { return index(path, outer) == 1 && path != outer }
  function is_snapshot(path,  name) {
    name = substr(path, length(here) + 1)
    sub(/\/.*/, "", name)
    return is_inside(path, here) && index("\n" ENVIRON["SNAPSHOTS"] "\n", "\n" name "\n")
  }
  BEGIN { here = ENVIRON["HERE"] }'

has_mount_inside() { # of the current folder
  HERE=${PWD%/}/ SNAPSHOTS=$(snapshot_folders) awk "$MOUNT_PATHS"'
    is_inside(folder_in($2), here) && !is_snapshot(folder_in($2)) { found = 1 }
    END { exit !found }' /proc/mounts
}

is_mount_point_in() { # TABLE, of the current folder
  while read -r device point _ || [ "$device" ]; do
    case $device in '#'*) continue ;; esac
    case $point in "$PWD" | "$PWD/") return 0 ;; esac
  done <"$1"
  return 1
}

awaits_mount() { # the current folder is empty, and fstab mounts something on it
  [ -r /etc/fstab ] && is_mount_point_in /etc/fstab && is_empty && ! is_mount_point_in /proc/mounts
}

# Goes into a folder by its real path. Sets `top` to the export's real path, and `trouble` to a
# word that troubles.py explains, or to nothing.
locate() { # EXPORT PATH
  trouble=
  if ! cd -P "$1" 2>/dev/null; then
    if is_missing "$1"; then trouble=no-export; else trouble=hidden; fi
    return
  fi
  top=$PWD
  if cd -P "$2" 2>/dev/null; then
    if ! is_within "$PWD" "$top"; then
      trouble=outside
    elif ! true 2>/dev/null <.; then # Over NFS, root may be refused what `test -r` grants it.
      trouble=unreadable
    elif awaits_mount; then
      trouble=unmounted
    fi
  elif [ -d "$2" ]; then
    trouble=unreadable
  elif [ -e "$2" ] || [ -L "$2" ]; then
    trouble=no-folder
  elif is_missing "$2"; then
    trouble=missing
  else
    trouble=hidden
  fi
}

refuse() { # TROUBLE PATH
  say trouble "$1 $2"
  abort
}

enter() { # EXPORT PATH
  locate "$1" "$2"
  [ -z "$trouble" ] || refuse "$trouble" "$2"
}
