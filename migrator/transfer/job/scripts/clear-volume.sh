# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER MARK: takes away the empty lost+found of a new file system, which no app has seen on NFS.
#
# Two PVs that look unlike can lead to one folder, which is empty until a copy begins. So each volume
# marks its folder, with an mtime in the 1970s that the copy replaces.
main() {
  require folder "$1" "$2"
  rmdir "$real/lost+found" 2>/dev/null || true
  cd "$real" || abort
  is_empty || return 0
  require_no_other_mark "$3"
  touch -d "@$3" . 2>/dev/null || true
  # Of two Jobs that mark it at once, one finds the other's.
  sleep 1
  require_no_other_mark "$3"
}

require_no_other_mark() {
  ls >/dev/null # makes an NFS client ask its server
  mark=$(stat -c %Y .)
  [ "$mark" = "$1" ] || [ $((mark >> 27)) != 1 ] || refuse taken folder
}
