# shellcheck shell=sh disable=SC2034,SC2154
# MOUNT NAME...: makes each level in turn, so that no link on the way can lead out of the export.
main() {
  mount=$1 path=.
  shift
  for name; do
    path=$path/$name
    locate "$mount" "$path"
    if [ "$state" = missing ]; then mkdir -m 0777 "$mount/$path"; fi
    require folder "$mount" "$path"
  done
}
