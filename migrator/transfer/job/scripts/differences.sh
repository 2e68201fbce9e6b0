# FOLDER FOLDER
main() {
  require source "$1" "$2"
  one=$real
  require destination "$3" "$4"
  open_all "$one"
  open_all "$real"
  compare "$one" "$real"
  say_differences
}
