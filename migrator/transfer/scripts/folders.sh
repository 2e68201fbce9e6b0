# shellcheck shell=sh disable=SC2154
# Looking at, making and removing folders.

# Prints bytes, files, the largest file's bytes, and the bytes of large files that are in use.
# Holes count for nothing, and the links of one file count once.
measure() {
  {
    if has_gnu_find; then
      find_in_volume -mindepth 1 -printf '%y %D:%i %n %s %b %T@\n' 2>&1
    else
      find_in_volume -mindepth 1 -exec stat -c '%A %d:%i %h %s %b %Y' {} + 2>&1
    fi || echo failed
  } | awk -v lately="$(($(date +%s) - 600))" '
    # A file that a client holds may be written to while its mtime stands still.
    BEGIN { while ((getline <"/proc/locks") > 0) if ($4 == "WRITE") { sub(/.*:/, "", $6); held[$6] } }
    /No such file or directory$/ { vanished = 1; next }
    $0 == "failed" { if (!vanished) unknown = 1; next }
    NF != 6 || $5 !~ /^[0-9]+$/ { unknown = 1; next }
    { files++ }
    $1 ~ /^[-f]/ && ($3 == 1 || !seen[$2]++) {
      size = ($4 > 4096 && $5 * 512 < $4) ? $5 * 512 : $4
      bytes += size
      if (size > largest) largest = size
      if ($4 >= 67108864 && ($6 > lately || substr($2, index($2, ":") + 1) in held)) busy += $4
    }
    END { if (!unknown) printf "%.0f %.0f %.0f %.0f", bytes, files, largest, busy }'
}

room_here() { stat -f -c '%S %b %a %c %d' . || :; }

inspect() { # EXPORT PATH ...
  format=$(identity_format)
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    if [ -z "$trouble" ]; then
      say below "${PWD#"${top%/}"}"
      say inode "$(ls -di .)"
      say identity "$(stat -c "$format" . || :)"
      say hidden_mount "$(hidden_mount)"
      if is_empty; then say empty 1; else say empty; fi
      [ "$PWD" != "$top" ] || say room "$(room_here)"
      [ -z "$measure" ] || say size "$(measure)"
    elif [ "$trouble" = unreadable ] && real=$(realpath "$2" 2>/dev/null) && is_within "$real" "$top"; then
      # Where root is squashed, a private folder still shows its inode.
      say below "${real#"${top%/}"}"
      say inode "$(ls -di "$real")"
    fi
    shift 2
  done
}

seek() { # EXPORT PATH
  enter "$1" "$2"
  # shellcheck disable=SC2086
  with_scratch_folder say_found "$(identity_format)" $sought
}

children() { # EXPORT PATH
  enter "$1" "$2"
  snapshots=$(snapshot_folders | xargs)
  for name in * .[!.]* ..?*; do
    if [ -L "./$name" ] || has_word "$snapshots" "$name"; then continue; fi
    if [ -d "./$name" ]; then say child "$name"; fi
    if [ -f "./$name" ]; then say file "$name"; fi
  done
}

make_folder() { # EXPORT PATH
  locate "$1" "$2"
  [ "$trouble" = missing ] || { enter "$1" "$2" && return; }
  parent=${2%/*}
  make_folder "$1" "${parent:-/}"
  mkdir -m 0777 "./${2##*/}" || [ -d "./${2##*/}" ]
  enter "$1" "$2"
}

remove_folder() { # EXPORT PATH
  locate "$1" "$2"
  [ "$trouble" != missing ] || return 0
  enter "$1" "$2"
  [ ! . -ef "$top" ] || refuse root "$2"
  # Through a link, the data would be some other folder's.
  [ "$PWD" = "${top%/}${2#"${1%/}"}" ] || refuse linked "$2"
  ! has_mount_inside || refuse mounted "$2"
  remove_volume_folder
}
