# shellcheck shell=sh disable=SC2034,SC2154
# The server's names, exports and NFS clients. A file that is missing tells nothing.

say_each() { while IFS= read -r line; do say "$1" "$line"; done; } # NAME

say_mounts() { cat /var/lib/nfs/rmtab 2>/dev/null | say_each mounted; }

address_of_client() { sed -n 's/^address: "\(.*\):[0-9]*"$/\1/p' "$1/info" 2>/dev/null; }

# The server keeps the state of a client that fell silent, until it is in the way.
is_present() { [ -r "$1/info" ] && ! grep -qE '^status: (courtesy|expirable)' "$1/info"; }

# From 6.9 until a fix in 6.10, reading a client's `states` can crash the kernel (CVE-2024-46682).
are_states_safe() {
  case $(uname -r) in 6.9 | 6.9[!0-9]* | 6.10 | 6.10[!0-9]*) return 1 ;; esac
}

has_clients() { [ "$(ls /proc/fs/nfsd/clients 2>/dev/null)" ]; }

look_at_server() {
  { uname -n && hostname -f; } 2>/dev/null | say_each name
  ip -o addr 2>/dev/null | awk '$2 != "lo" { sub(/\/.*/, "", $4); print $4 }' | say_each name
  cat /var/lib/nfs/etab 2>/dev/null | awk '{ print $1 }' | say_each export
  # Port 2049 is 0801. State 01 is a connection, and 0A the listener.
  cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
    awk '$2 ~ /:0801$/ && $4 ~ /^0[1A]$/ { sub(/:.*/, "", $3); print $4, $3 }' | say_each socket
  for client in /proc/fs/nfsd/clients/*; do
    if is_present "$client"; then say session "$(address_of_client "$client")"; fi
  done
  say_mounts
}

clients_using() { # EXPORT PATH
  enter "$1" "$2"
  cannot_tell="nfsd cannot be asked which files its clients have open"
  as_root="Use a root login or --sudo."
  say here "$PWD"
  say_mounts
  device=$(stat -c %d .)
  major=$(((device >> 8) & 4095)) minor=$(((device & 255) | ((device >> 12) & 1048320)))
  disk=$(printf '%02x:%02x' $major $minor)
  # btrfs and ZFS show stat another device than nfsd names.
  if [ $major = 0 ] || has_mount_inside; then disk='[0-9a-f:]*'; fi
  for client in /proc/fs/nfsd/clients /proc/fs/nfsd/clients/*; do
    [ -r "$client" ] || [ ! -e "$client" ] || fail "$cannot_tell: this login may not" "$as_root"
    is_present "$client" || continue
    are_states_safe || fail "$cannot_tell: on Linux $(uname -r), asking can crash the server" \
      "Upgrade the server to Linux 6.11 or later, or look on each client yourself."
    # Under a delegation a client opens a file without telling the server. An open for writing
    # recalls it, and the client must then declare its opens. Nothing is written.
    files_held deleg | while IFS= read -r file; do
      if [ -f "$file" ]; then true 2>/dev/null >>"$file" || :; fi
    done
    [ -z "$(files_held open | head -n 1)" ] || say opened "$(address_of_client "$client")"
  done
}

files_held() { # TYPE: the files in the current folder of which `client` has such a state
  inodes=$(sed -n "s/.*type: $1,.*superblock: \"$disk:\([0-9]*\)\".*/\1/p" "$client/states") ||
    [ ! -e "$client" ] || fail "$cannot_tell: this login may not" "$as_root"
  [ "$inodes" ] || return 0
  { echo "$inodes" && echo - && find_in_volume -type f -exec stat -c '%i %n' {} +; } 2>/dev/null |
    awk '$0 == "-" { ours = 1 } !ours { held[$0] } ours && $1 in held { sub(/^[0-9]* /, ""); print }'
}
