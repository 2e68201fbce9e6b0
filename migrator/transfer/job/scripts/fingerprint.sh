# FOLDER
main() {
  require folder "$1" "$2"
  fingerprint "$real"
  say fingerprint "$digest"
}
