# shellcheck shell=sh disable=SC2034,SC2154
# FOLDER...: whether every file in each can be read, and how much it holds.
main() {
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    if [ "$state" != folder ]; then
      say source "$state"
    elif ! (cd "$real" 2>denied && walk_here -type f -exec head -q -c 0 {} +); then
      say source denied "$(head -n 1 denied)"
    else
      measure "$real"
      say source readable "$bytes" "$files" "$largest"
    fi
    if [ "$state" = folder ] && [ "$look_for_acls" ]; then
      say acls "$(cd "$real" && find_acls)"
    else
      say acls none
    fi
    shift 2
  done
}
