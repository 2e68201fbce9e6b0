# shellcheck shell=sh disable=SC2034,SC2154
# SOURCE DESTINATION SOURCE_EXPORT DESTINATION_EXPORT
main() {
  require source "$1" "$2"
  source=$real source_name=$5${real#"$1"}/
  require destination "$3" "$4"
  target=$real target_name=$6${real#"$3"}/
  case $source_name in "$target_name"*) refuse overlap destination ;; esac
  case $target_name in "$source_name"*) refuse overlap destination ;; esac
  # Two addresses can serve the same files.
  if [ "$(stat -c '%i %z' "$source")" = "$(stat -c '%i %z' "$target")" ]; then
    refuse overlap destination
  fi
  if [ "$4" != . ] && [ "$target" = "$3" ]; then refuse root destination; fi

  cd "$source" || abort
  guard_pass
  (while sleep 1; do report_progress; done) &
  say method job
  plain_pass
}
