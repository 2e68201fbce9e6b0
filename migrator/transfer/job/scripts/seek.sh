# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER INODE...
main() {
  require folder "$1" "$2"
  cd "$real" || abort
  shift 2
  say_found %i "$@"
}
