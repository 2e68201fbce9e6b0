# shellcheck shell=sh disable=SC2154
# A filer shows its snapshots in a folder that it makes up at a volume's root. That folder is no part
# of the volume: it is not copied, compared, counted or deleted. Both movers run this.
# The same goes for the paths in `left_out`, one a line, which hold no wildcard.

NEWLINE='
'

# Prints their names, in the current folder. An app's own folder of such a name is data like any other.
snapshot_folders() {
  for reserved in .snapshot .zfs; do
    [ -d $reserved ] && [ ! -L $reserved ] || continue
    if [ "$(stat -c %d . 2>&1)" = "$(stat -c %d $reserved 2>&1)" ]; then
      case $(stat -f -c %T . 2>&1)/$reserved in
        ext*/* | xfs/* | btrfs/* | f2fs/* | tmpfs/* | overlay*/* | zfs/.snapshot) continue ;;
      esac
    fi
    [ -n "$(find $reserved -mindepth 1 -maxdepth 1 ! -type d 2>/dev/null | head -n 1)" ] || echo $reserved
  done
}

# Those of them that only their names speak for. A filer's is a file system of its own, or each of its
# snapshots is one or has the volume's inode number.
doubtful_snapshot_folders() {
  own=$(stat -c '%d %i' .)
  for reserved in $(snapshot_folders); do
    find "$reserved" -maxdepth 1 -exec stat -c '%d %i' {} + 2>/dev/null |
      awk -v own="$own" -v name="$reserved" 'BEGIN { split(own, root) }
        $1 != root[1] || $2 == root[2] { is_proven = 1 }
        END { if (NR > 1 && !is_proven) print name }'
  done
}

find_in_volume() { # FIND_ARGUMENT..., with an action
  for reserved in $(snapshot_folders); do set -- -path "./$reserved" -prune -o "$@"; done
  unseen=${left_out:+$left_out$NEWLINE}
  while [ "$unseen" ]; do
    set -- -path "./${unseen%%"$NEWLINE"*}" -prune -o "$@"
    unseen=${unseen#*"$NEWLINE"}
  done
  find . "$@"
}

is_empty() { # of the current folder
  [ -r . ] && [ -z "$(find_in_volume -mindepth 1 -maxdepth 1 -print | head -n 1)" ]
}

# Sets `left_alone` and `exclusions` for the two sides of a copy, from the source folder.
leave_snapshots_alone() { # THE DESTINATION'S SNAPSHOT FOLDERS...
  left_alone=$(snapshot_folders) exclusions=
  for theirs; do
    case $left_alone in *"$theirs"*) continue ;; esac
    [ ! -e "$theirs" ] && [ ! -L "$theirs" ] ||
      fail "the source has a $theirs of its own, and the destination keeps that name for snapshots" \
        "Rename it in the source, or hide the destination's snapshots, then run the command again."
    left_alone="$left_alone $theirs"
  done
  for reserved in $left_alone; do exclusions="$exclusions --exclude=/$reserved"; done
  [ "${left_out-}" ] || return 0
  printf '%s\n' "$left_out" | sed 's,^,/,' >"$run/left-out"
  exclusions="$exclusions --exclude-from=$run/left-out"
}

remove_volume_folder() { # the current one
  name=${PWD##*/}
  if [ "$(snapshot_folders)" ]; then
    find_in_volume -mindepth 1 -maxdepth 1 -exec rm -rf {} +
    cd -P .. || abort
    rmdir "./$name" 2>/dev/null ||
      fail "its files are deleted, but the folder with the filer's snapshots is still there" \
        "Remove the folder on the filer, then run the command again."
  else
    cd -P .. || abort
    rm -rf "./$name"
  fi
}
