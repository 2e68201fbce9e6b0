# live|final quick|checksum SOURCE DESTINATION SOURCE_EXPORT DESTINATION_EXPORT
copy() {
  run_rsync progress $COPY_OPTIONS --out-format='changed %i' "$@" "$source/" "$destination/"
  say_progress
  say copied "$(tr '\r' '\n' <progress | grep -c '^changed ' || true)" "$latest"
}

say_progress() {
  latest=$(tail -c 4000 progress | tr '\r' '\n' | grep 'xfr#' | tail -n 1)
  say progress "$latest"
  say progress "$(tail -c 200 progress | tr '\r' '\n' | grep % | tail -n 1)"
}

prove() {
  say phase verifying
  sync -f "$destination"
  open_all "$destination"
  compare "$source" "$destination"
}

main() {
  require source "$3" "$4"
  source=$real source_name=$7${real#"$3"}/
  require destination "$5" "$6"
  destination=$real destination_name=$8${real#"$5"}/
  case $source_name in "$destination_name"*) refuse overlap destination ;; esac
  case $destination_name in "$source_name"*) refuse overlap destination ;; esac
  # Two addresses can serve the same files.
  if [ "$(stat -c '%i %z' "$source")" = "$(stat -c '%i %z' "$destination")" ]; then
    refuse overlap destination
  fi
  if [ "$6" != . ] && [ "$destination" = "$5" ]; then refuse root destination; fi

  : >progress
  (while sleep 1; do say_progress; done) &
  ticker=$!
  if [ "$1" = live ]; then
    tolerated=24
  else
    fingerprint "$source"
    before=$digest
  fi
  if [ "$2" = checksum ]; then copy --checksum; else copy; fi
  kill $ticker
  [ "$1" = final ] || return 0

  prove
  if [ -s differences ]; then
    # A rewrite that kept its size and time, or a hard link that the source no longer has.
    if grep -q '^h' differences; then find "$destination" ! -type d -links +1 -exec rm -f {} +; fi
    copy --checksum
    prove
  fi
  fingerprint "$source"
  [ "$digest" = "$before" ] || refuse changing source
  if [ -s differences ]; then
    say_differences
    refuse differs destination
  fi
  say fingerprint "$digest"
  grep -Eo '/\.nfs[0-9a-fA-F]{8,}$' sorted | head -n 3 | sed 's|^/|@open |'
}
