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

# walk COMMAND...: fails where something cannot be read. In a folder in use, files come and go.
walk() { "$@" 2>error || ! grep -v 'No such file' error >denied; }

# measure FOLDER: sets $bytes and $largest (as allocated) and $files; "-" is unknown.
measure() {
  bytes=- files=- largest=-
  walk du -sk "$1" >size && walk find "$1" -mindepth 1 -print0 >names || return 0
  walk find "$1" -type f -size +1024k -exec stat -c %b {} + >blocks || return 0
  largest=$(awk '$1 > most { most = $1 } END { printf "%.0f", most * 512 }' blocks)
  bytes=$(($(head -n 1 size | cut -f 1) * 1024))
  files=$(($(tr -cd '\0' <names | wc -c)))
}

# What plain.sh asks of its host.
run=/scratch
abort() { exit 1; }
fail() { say cause "$1" && say fix "$2" && abort; }
on_destination() { (cd "$target" && "$@") || abort; }
# A server that rounds times, as EFS does, would have every file differ. Content is compared anyway.
time_window() {
  case $(stat -c %z "$target") in *000000\ *) ;; *) return 0 ;; esac
  case $(stat -c %z /scratch) in *000000\ *) ;; *) echo --modify-window=1 ;; esac
}
# shellcheck disable=SC2086,SC2046
exec_rsync() { exec rsync "$@" $xattr_filters $(time_window) ./ "$target/"; }

# Process 1 gets only the signals that it traps, and a shell runs a trap only while it waits.
start() {
  trap 'exit 143' TERM INT
  main "$@" &
  wait $!
  say "done"
}
