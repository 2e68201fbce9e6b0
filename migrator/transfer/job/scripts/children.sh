# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER: the names of the folders and the files in it.
main() {
  require folder "$1" "$2"
  (cd "$real" && find_in_volume -mindepth 1 -maxdepth 1 -type d -print0) >names
  base64 names | sed 's/^/@folders /'
  (cd "$real" && find_in_volume -mindepth 1 -maxdepth 1 -type f -print0) >names
  base64 names | sed 's/^/@files /'
}
