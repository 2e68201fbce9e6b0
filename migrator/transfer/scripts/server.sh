# shellcheck shell=sh disable=SC2154
# What only a login shows: the server's disks, mounts and tools.

# For stat. Two machines may have the same numbers, as clones do.
identity_format() { echo "$(cut -c -8 /proc/sys/kernel/random/boot_id):%d:%i"; }

# Prints a mount point in the current folder, or between it and its export, at which NFS clients may
# see the folder beneath the disk. They see the disk only if the export has crossmnt for them all.
hidden_mount() {
  { cat /var/lib/nfs/etab 2>/dev/null || :; } | HERE=${PWD%/}/ SNAPSHOTS=$(snapshot_folders) awk "$MOUNT_PATHS"'
    { path = folder_in($1) }
    index(here, path) == 1 && length(path) > length(nearest) { nearest = path; crosses = 1 }
    path == nearest && $2 !~ /[(,]crossmnt[,)]/ { crosses = 0 }
    END {
      while (!crosses && (getline <"/proc/mounts") > 0) {
        path = folder_in($2)
        is_between = nearest != "" && is_inside(path, nearest) && index(here, path) == 1
        if ((is_between || is_inside(path, here)) && !is_snapshot(path) && path !~ /\/\.zfs\/snapshot\//) {
          gsub(/\n/, "?", path)
          print substr(path, 1, length(path) - 1)
          exit
        }
      }
    }'
}

identify() {
  say host "$(cat /proc/sys/kernel/random/boot_id) $(uname -n) $(readlink /proc/self/ns/mnt || :)"
}

inspect_acls() { # EXPORT PATH ...
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    [ -n "$trouble" ] || say acls "$(find_acls)"
    shift 2
  done
}

inspect_server() {
  say uid "$(id -u)"
  say rsync "$(rsync --version 2>/dev/null || :)"
  if [ -r /proc/self/environ ] && stat -c %i / >/dev/null 2>&1; then say linux 1; fi
}

inspect_exports() { # EXPORT PATH ...
  while [ $# -gt 0 ]; do
    locate "$1" "$2"
    say folder "$trouble"
    if [ -z "$trouble" ]; then
      if [ -w . ]; then say writable 1; fi
      say device "$(stat -c %d . || :)"
      say room "$(room_here)"
    fi
    shift 2
  done
}
