# shellcheck shell=sh
# Keeps a pod up for as long as its caller lives, and 100 s longer at most.

# Process 1. It gets only the signals that it traps, and runs a trap only while it waits.
stay() {
  trap 'exit 0' TERM INT
  silent=0
  while [ $silent -lt 90 ]; do
    sleep 10 &
    wait $!
    if [ -s /scratch/tug ]; then silent=0; else silent=$((silent + 10)); fi
    : >/scratch/tug
  done
}

# Reads a line from the caller every few seconds.
hold_tether() {
  while echo >/scratch/tug && read -r _; do :; done
  kill 1
}
