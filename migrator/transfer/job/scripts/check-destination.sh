# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER: what rsync is there, whether owners can be set in the folder, and its room.
main() {
  require folder "$1" "$2"
  rsync --version 2>&1 | sed 's/^/@rsync /'
  say room "$(stat -f -c '%b %a %S %d %c' "$real")"
  trial=$real/$PROBE
  rm -rf "$trial" 2>/dev/null || true
  if ! { mkdir "$trial" && touch "$trial/file"; } 2>error; then
    say owners unwritable "$(head -n 1 error)"
  elif chown 54321:54321 "$trial/file" 2>/dev/null &&
    [ "$(stat -c %u:%g "$trial/file")" = 54321:54321 ]; then
    say owners kept
    [ -z "$look_for_acls" ] || say acls "$(cd "$trial" && find_acls)"
  else
    say owners lost
  fi
  rm -rf "$trial" 2>/dev/null || true
}
