# Listings of the current folder. A row is one line, sorted, with these fields:
#   1 path   2 type   3 links   4 size   5 inode   6 ctime   7 device
# The separator sorts below every other byte, so rows and bare paths sort alike. In a path,
# backslash, newline and the separator are written the way rsync writes them: \#012.
SEP=$(printf '\001')
FIELDS='\001%y\001%n\001%s\001%i\001%C@\001%D'
ESCAPE='s/\\/\\#134/g; s/\n/\\#012/g; s/\x01/\\#001/g'

fields() { awk -F "$SEP" -v OFS="$SEP" "$@"; }
by_path() { join -t "$SEP" "$@"; }
paths_of() { cut -d "$SEP" -f 1 "$@"; }
unescape() { tr '\n' '\0' | sed -z 's/\\#012/\n/g; s/\\#001/\x01/g; s/\\#134/\\/g'; }
escape_rows() { sed -z "1~2{$ESCAPE}" | tr '\0' '\n' | paste -d '' - -; }
first_few() { sed -n '1h; 2,5H; ${x; s/\n/, /g; p;}'; }

# In a folder that is in use, entries vanish under a walk. Any other complaint is a failure.
check_walk() { # COMPLAINTS
  if [ "$live" ] && [ -s "$1" ] &&
    ! grep -qvE ': (No such file or directory|Not a directory)$' "$1"; then
    return
  fi
  # With no room for the list, there is none for the complaint either.
  [ -s "$1" ] || fail "the disk is full where the lists are kept (${1%/*}), or find was killed" \
    "Free space there, then run the command again."
  fail "not all of $PWD can be read: $(head -n 3 "$1")" \
    "Use a root login or --sudo, and stop whatever still writes there."
}

count_workers() {
  [ -z "$workers" ] || return 0
  workers=$(nproc)
  [ "$workers" -ge 2 ] || workers=2
  [ "$workers" -le 4 ] || workers=4
}

# Few names need escaping, and sed would take as long as the walk, so those are set aside.
# BELOW and ONLY are lists of words.
WALK='find "$@" $BELOW $ONLY \( -path "$ODD" -fprintf "$SCRATCH/odd.$$" "%p\\0$FIELDS\\0" \
  -o -printf "%p$FIELDS\\n" \) 2>>"$SCRATCH/complaints"'

walk_share() { # NUMBER
  sed -z -n "$1~${workers}p" "$SCRATCH/branches" |
    BELOW='-mindepth 1' xargs -0r sh -c "$WALK" find >"$SCRATCH/rows.$1" ||
    check_walk "$SCRATCH/complaints"
}

# The folders two levels down are shared among several finds.
list_tree() ( # SCRATCH_FOLDER [FIND_TEST...]
  SCRATCH=$(mktemp -d "$1/walk.XXXXXX") ODD="*[\\\\$SEP$NL]*" jobs_started=
  shift
  export SCRATCH ODD FIELDS ONLY="$*"
  BELOW= sh -c "$WALK" find . -maxdepth 2 -type d -path './*/*' -fprint0 "$SCRATCH/branches" , \
    >"$SCRATCH/rows.0" || check_walk "$SCRATCH/complaints"
  if [ -s "$SCRATCH/branches" ]; then
    count_workers
    for share in $(seq "$workers"); do spawn walk_share "$share"; done
    gather
  fi
  for odd in "$SCRATCH"/odd.*; do
    [ ! -s "$odd" ] || escape_rows <"$odd" >>"$SCRATCH/rows.odd"
  done
  sort -T "$SCRATCH" "$SCRATCH"/rows.*
)

# The rows of the paths on stdin. One that cannot be read has no row.
list_paths() { # [FIELDS]
  unescape | {
    FORMAT="%p\\0${1:-$FIELDS}\\0" xargs -0r sh -c \
      'find "$@" -maxdepth 0 -printf "$FORMAT" 2>/dev/null || [ $? = 1 ]' find || abort
  } | escape_rows | sort -T "$run"
}

# The device is left out, since a reboot may renumber it.
digest_rows() { cut -d "$SEP" -f 1-6 | sha256sum; }

digest_tree() { # SCRATCH_FOLDER
  if has_gnu_tools; then
    list_tree "$1" >"$1/listing" || abort
    digest_rows <"$1/listing"
  else
    {
      find . -exec stat -c '%n %f %h %s %i %z' {} + 2>"$1/complaints" || check_walk "$1/complaints"
    } | sort | sha256sum
  fi
}

fingerprint() { # EXPORT PATH
  enter "$1" "$2"
  live=1
  find_base
  scratch=$(mktemp -d "$base/nfs-migrator.XXXXXX")
  digest=$(
    trap 'rm -rf "$scratch"' EXIT
    digest_tree "$scratch"
  )
  say fingerprint "$digest"
}
