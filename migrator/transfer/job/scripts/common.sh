# Shared by every task. A task defines `main`; paths reach it as arguments, never as code.
# It answers in lines that start with "@". A folder is two arguments: a mount, and a path in it.
set -euf
export LC_ALL=C TZ=UTC0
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
      "$1"/*) if [ -d "$real" ]; then state=folder; else state=file; fi ;;
      *) state=outside ;;
    esac
  fi
}

# require ROLE MOUNT PATH: sets $real, or refuses.
require() {
  locate "$2" "$3"
  [ "$state" = folder ] || refuse "$state" "$1"
}

# Opening a file makes the NFS client ask the server, so that no cached size or time is trusted.
open_all() { find "$1" -type f -exec head -q -c 0 {} +; }

# fingerprint FOLDER: sets $digest.
fingerprint() {
  open_all "$1"
  (cd "$1" && find . -exec stat -c '%i %f %u %g %s %y %z %n' {} +) >listing
  sort listing >sorted
  digest=$(sha256sum <sorted | cut -c -64)
}

# walk COMMAND...: fails where something cannot be read. In a folder in use, files come and go.
walk() { "$@" 2>error || ! grep -v 'No such file' error >denied; }

# measure FOLDER: sets $bytes (as allocated) and $files; "-" is unknown.
measure() {
  bytes=- files=-
  walk du -sk "$1" >size && walk find "$1" -mindepth 1 -print0 >names || return 0
  bytes=$(($(head -n 1 size | cut -f 1) * 1024))
  files=$(tr -cd '\0' <names | wc -c)
}

# compare ONE OTHER: writes rsync's list of differences to the file `differences`.
compare() {
  run_rsync differences $COMPARE_OPTIONS "$1/" "$2/"
  # rsync misses files that are linked only in OTHER, unless it also looks the other way.
  if [ -n "$(find "$2" ! -type d -links +1 | head -n 1)" ]; then
    run_rsync backwards --archive --hard-links --numeric-ids --dry-run -i "$2/" "$1/"
    grep '^h' backwards >>differences || true
  fi
}

# run_rsync OUTPUT ARGUMENT...
run_rsync() {
  output=$1 status=0
  shift
  rsync "$@" >"$output" 2>error || status=$?
  if [ "$status" != 0 ] && [ "$status" != "${tolerated:-0}" ]; then
    head -n 20 error
    refuse rsync "$status"
  fi
}

say_differences() { head -n 10 differences | sed 's/^/@differs /'; }

# Process 1 gets only the signals that it traps, and a shell runs a trap only while it waits.
start() {
  trap 'exit 143' TERM INT
  main "$@" &
  wait $!
  say done
}
