# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER: takes away the empty lost+found of a new file system, which no app has seen on NFS.
main() {
  require folder "$1" "$2"
  rmdir "$real/lost+found" 2>/dev/null || true
}
