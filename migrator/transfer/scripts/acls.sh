# shellcheck shell=sh
# Looks for the ACLs that rsync's --acls does not copy. Both movers run it.

# For the current folder. Prints nothing if modes say it all, or else the gravest of these:
#   wider PATH   without its ACL, the mode would grant someone more
#   found PATH   its ACL says more than its mode
#   unknown      the ACLs could not be read
find_acls() {
  case $(stat -f -c %T .) in
    nfs*) ! grep -q ' nfs4 ' /proc/mounts || find_acls_over_nfs ;;
    zfs | btrfs) find_acls_on_disk ;;
  esac
}

# Each NAS has a format of its own, so any counts. Elsewhere nfsd keeps POSIX ACLs.
find_acls_on_disk() {
  getfattr --version >/dev/null 2>&1 || { echo unknown && return 0; }
  # Allow or deny, not inherited, for OWNER@, GROUP@ or EVERYONE@.
  who='00000006(4f574e455240|47524f555040)0000|0000000945564552594f4e4540000000'
  as_a_mode="nfs4_acl=0x.{8}(0000000[01]000000[04]0.{8}($who))*"
  find_in_volume -exec getfattr -h -d -e hex -m '^system\.(nfs4_acl|richacl|syno_acl)' {} + 2>/dev/null |
    grep -Ev "^(system.$as_a_mode)?\$" |
    awk '/^# file: / { file = substr($0, 9); next } { print "found " file; exit }'
}

# An NFSv4 client shows a POSIX ACL only as system.nfs4_acl, and its mask as the group's bits.
find_acls_over_nfs() {
  lists=$(mktemp -d) || { echo unknown && return 0; }
  mkdir "$lists/modes"
  {
    judge_acls "$(stat -c %a .)" --exclude='*'
    list_by_mode "$lists/modes" || echo unknown
    find "$lists/modes" -type f | while IFS= read -r list; do
      tr '\n' '\0' <"$list" | xargs -0 printf '%b\0' >"$lists/paths" || echo unknown
      judge_acls "${list##*/}" --from0 --files-from="$lists/paths" --no-implied-dirs
    done
  } | awk '!($1 in first) { first[$1] = $0 }
    END { gravest = "wider" in first ? "wider" : "found" in first ? "found" : "unknown"
          if (gravest in first) print first[gravest] }'
  rm -rf "$lists"
}

# One file for each value of the group's and the others' bits, with paths escaped for printf.
list_by_mode() { # FOLDER
  # No path holds "//", so a line without it continues a name.
  find_in_volume -mindepth 1 ! -type l -exec stat -c '%a//%n' {} + 2>"$lists/errors" |
    LISTS=$1 awk 'function flush() { if (list) print path >list }
      { gsub(/\\/, "&&") }
      !/^[0-7]+\/\// { path = path "\\n" $0; next }
      { flush(); cut = index($0, "//"); path = substr($0, cut + 2)
        list = ENVIRON["LISTS"] "/" substr($0, 1, cut - 1) % 100 }
      END { flush() }' && only_vanished "$lists/errors"
}

only_vanished() { # FILE of complaints
  ! grep -qvE 'No such file|Not a directory|Stale file|vanished|failed to re-read|^rsync (error|warning):|^$' "$1"
}

# The mover's image has no getfattr, but rsync can read an ACL. It is asked for the batch that would
# update this folder from itself, which writes nothing here. Under --fake-super the receiver takes
# each ACL for missing, so each distinct one is put into the batch. --append keeps content out.
judge_acls() { # MODE RSYNC_OPTION...
  mode=$1 status=0
  shift
  # shellcheck disable=SC2016
  rsync --only-write-batch="$lists/batch" --dirs -D --existing --size-only --append --xattrs \
    --filter='+x system.nfs4_acl' --filter='-x *' --remote-option=--fake-super \
    --rsh='sh -c '\''shift; exec "$@"'\'' sh' --out-format='%i %n' "$@" ./ here:./ \
    </dev/null >"$lists/items" 2>"$lists/errors" || status=$?
  case $status in
    0 | 23 | 24) only_vanished "$lists/errors" || echo unknown ;;
    *) echo unknown && return 0 ;;
  esac
  od -An -v -tx1 "$lists/batch" | ITEMS=$lists/items awk -v mode="$mode" "$ACL_JUDGE" || echo unknown
}

# Reads the batch as text, three characters a byte. An ACL is encoded as in RFC 7530, 6.2.1.
# shellcheck disable=SC2016
ACL_JUDGE='
  function number(text, at, bytes,   value) {
    for (value = 0; bytes-- > 0; at += 3)
      value = 256 * value + 16 * digit(text, at + 1) + digit(text, at + 2)
    return value
  }
  function digit(text, at) { return index("123456789abcdef", substr(text, at, 1)) }
  function has(value, bit) { return int(value / bit) % 2 }

  # The first entry that names the right and applies to the user decides.
  function allows(right, name, in_group,   n) {
    for (n = 1; n <= entries; n++)
      if (has(mask[n], right) && (who[n] == name || who[n] == EVERYONE || in_group && who[n] == GROUP))
        return type[n] == 0
    return 0
  }
  function compare(name, in_group,   bits, bit, by_acl) {
    bits = in_group ? int(mode / 10) % 10 : mode % 10
    for (bit = 1; bit <= 4; bit *= 2) {
      by_acl = allows(RIGHT[bit], name, in_group)
      if (has(bits, bit) && !by_acl) verdict = "wider"
      if (!has(bits, bit) && by_acl && !verdict) verdict = "found"
    }
  }
  function judge(acl,   left, at, size, flags, n) {
    verdict = ""; entries = 0; at = 13
    for (left = number(acl, 1, 4); left > 0 && at < length(acl); left--) {
      n = entries + 1
      type[n] = number(acl, at, 4); flags = number(acl, at + 12, 4); mask[n] = number(acl, at + 24, 4)
      size = number(acl, at + 36, 4); who[n] = substr(acl, at + 48, 3 * size)
      at += 48 + 12 * int((size + 3) / 4)
      is_special = who[n] == OWNER || who[n] == GROUP || who[n] == EVERYONE
      if (!is_special || type[n] > 1 || flags % 16) verdict = "found"
      if (!is_special) who[n] = has(flags, 64) who[n]
      # Neither audit entries nor those that are only inherited decide anything.
      if (type[n] <= 1 && !has(flags, 8)) entries++
    }
    compare("", 0); compare("", 1)
    for (n = 1; n <= entries; n++)
      if (who[n] != OWNER && who[n] != GROUP) { compare(who[n], 0); compare(who[n], 1) }
    if (verdict) print verdict, path_of(item)
  }
  function path_of(wanted,   line) {
    while (listed < wanted && (getline line <ENVIRON["ITEMS"]) > 0)
      if (substr(line, 11, 2) == "x ") { listed++; path = substr(line, 13) }
    return path
  }

  BEGIN {
    OWNER = " 4f 57 4e 45 52 40"; GROUP = " 47 52 4f 55 50 40"
    EVERYONE = " 45 56 45 52 59 4f 4e 45 40"
    RIGHT[4] = 1; RIGHT[2] = 2; RIGHT[1] = 32
  }
  { rest = rest $0 }
  # Up to 32 bytes stand in the list of files, where it is not plain whose they are.
  rest ~ / 10 (0[5-9a-f]|1.|20) 73 79 73 74 65 6d 2e 6e 66 73 34/ { print "unknown" }
  {
    # The number of the attribute, its length, the count of entries, and the type of the first.
    while (match(rest, / 01 ([2-7].|[89ab]. ..) 00 00 0. .. 00 00 00 0[0-3] 00 00/)) {
      start = RSTART + RLENGTH - 30
      size = RLENGTH == 36 ? number(rest, RSTART + 3, 1) : number(rest, RSTART + 3, 2) - 32768
      if (length(rest) < start - 1 + 3 * size) next
      # An item whose ACL has been sent before takes four bytes.
      item += item ? int((skipped + RSTART - 1) / 12) : 1
      judge(substr(rest, start, 3 * size))
      rest = substr(rest, start + 3 * size); skipped = 0
    }
    if (length(rest) > 48) { skipped += length(rest) - 48; rest = substr(rest, length(rest) - 47) }
  }'
