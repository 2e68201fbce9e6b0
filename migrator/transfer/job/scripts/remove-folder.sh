# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER
main() {
  locate "$1" "$2"
  [ "$state" != missing ] || return 0
  require folder "$1" "$2"
  # Through a link, this would remove a folder that the caller never named.
  [ "$real" = "$1/$2" ] || refuse link folder
  cd "$real" || abort
  remove_volume_folder
}
