# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER
main() {
  require folder "$1" "$2"
  cd "$real" || abort
  say_fingerprint
}
