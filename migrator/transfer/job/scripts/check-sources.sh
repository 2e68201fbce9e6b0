# FOLDER...: whether every file in each can be read, and how much it holds.
main() {
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    if [ "$state" != folder ]; then
      say source "$state"
    # In a folder that is in use, files come and go.
    elif ! open_all "$real" 2>error && grep -v 'No such file' error >denied; then
      say source denied "$(head -n 1 denied)"
    elif measure "$real" 2>/dev/null; then
      say source readable "$bytes" $files
    else
      say source readable - -
    fi
    shift 2
  done
}
