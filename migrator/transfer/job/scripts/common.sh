# shellcheck shell=sh disable=SC2034,SC2154
# Shared by every task, as is ../../scripts/plain.sh.
# A task defines `main`; paths reach it as arguments, never as code.
# It answers in lines that start with "@". A folder is two arguments: a mount, and a path in it.
set -euf
export LC_ALL=C TZ=UTC0 TMPDIR=/scratch
cd /scratch

say() { printf '@%s\n' "$*"; }

# refuse WORD: ends the task with a reason that the caller puts into words.
refuse() {
  say refused "$@"
  exit 1
}

encoded() { base64 | tr -d '\n'; }

# locate MOUNT PATH: sets $state and, when that is "folder", $real.
locate() {
  real=
  if ! stat "$1/$2" >/dev/null 2>error; then
    state=unreadable
    if grep -q 'No such file' error; then state=missing; fi
  # The dot keeps a newline at the end of a name.
  elif ! real=$(realpath "$1/$2" 2>/dev/null && echo .); then
    state=outside
  else
    real=${real%?.}
    case $real/ in
      "$1"/*) if [ -d "$real" ]; then state=folder; else state="file"; fi ;;
      *) state=outside ;;
    esac
  fi
}

# require ROLE MOUNT PATH: sets $real, or refuses.
require() {
  locate "$2" "$3"
  [ "$state" = folder ] || refuse "$state" "$1"
}

# walk_here FIND_ARGUMENT...: fails where something cannot be read. In a folder in use, files come and go.
walk_here() { find_in_volume "$@" 2>/scratch/error || ! grep -v 'No such file' /scratch/error >/scratch/denied; }

# measure FOLDER: sets $bytes and $largest (as allocated) and $files; "-" is unknown.
measure() {
  bytes=- files=- largest=-
  (cd "$1" && walk_here -exec stat -c '%b %h %d:%i' {} +) >blocks || return 0
  # shellcheck disable=SC2046
  set -- $(awk '$2 == 1 || !seen[$3]++ { all += $1; if ($1 > most) most = $1 }
    END { printf "%.0f %.0f %.0f", all * 512, NR - 1, (most > 2048) * most * 512 }' blocks)
  bytes=$1 files=$2 largest=$3
}

# What plain.sh asks of its host.
run=/scratch
abort() { exit 1; }
fail() { say cause "$1" && say fix "$2" && abort; }
on_destination() { (cd "$target" && "$@") || abort; }
# shellcheck disable=SC2086
exec_rsync() { exec rsync "$@" $xattr_filters ./ "$target/"; }

# enter_source FOLDER: with `target` set.
enter_source() {
  cd "$1" || abort
  # shellcheck disable=SC2046
  leave_snapshots_alone $(on_destination snapshot_folders)
}

# Process 1 gets only the signals that it traps, and a shell runs a trap only while it waits.
start() {
  trap 'exit 143' TERM INT
  main "$@" &
  wait $!
  say "done"
}
