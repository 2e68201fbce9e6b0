# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER FOLDER
main() {
  require destination "$3" "$4"
  target=$real
  require source "$1" "$2"
  enter_source "$real"
  fit_options
  say_differences
}
