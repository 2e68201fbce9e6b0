# shellcheck shell=sh disable=SC2034,SC2154
# plain|measure FOLDER...: one line for each folder.
main() {
  mode=$1
  shift
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    if [ "$state" != folder ]; then
      say folder "$state"
    else
      bytes=- files=- largest=- content=empty
      # Where root is squashed, a private folder still shows its inode.
      if ! ls -A "$real" >/dev/null 2>&1; then
        content=private
      elif ! (cd "$real" && is_empty); then
        content=filled
      fi
      [ "$mode" = plain ] || measure "$real"
      path=$(printf %s "/${real#"$1"}" | encoded)
      say folder found "$path" "$content" "$(stat -c %i "$real")" "$bytes" "$files" "$largest"
    fi
    shift 2
  done
}
