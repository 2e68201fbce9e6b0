# shellcheck shell=sh disable=SC2034,SC2154
# Finds a Python, and runs the agent with it. Servers and pods both do.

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

run_agent() { # ROLE NAME=VALUE...
  MIGRATE_AGENT=$agent "$python" -I -S -B -c "$agent_loader" "$@" left_out="${left_out-}"
}

# settings.py explains the names. The orders that follow the first come on descriptor 7.
copy_with_agent() { # NAME=VALUE...
  run_agent copy order="$order" watch="$watch" parks="$parks" looked_out_for="$looked_out_for" \
    run="$run" state="$state" target="$target" keep="$keep" lacks="$lacks" rsync="$copy_options" \
    vanished="$vanished" bwlimit="$bwlimit" harmless="$harmless" left_alone="$left_alone" \
    patience="$patience" "$@" <&7
}

fingerprint_with_agent() {
  find_python || fail "its fingerprint needs Python, which is gone" "$1"
  run_agent fingerprint tool="$tool" content="$content" since="$since" listing="${listing-}" \
    left_alone="$(snapshot_folders)"
}
