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
  fail "not all of $PWD can be read: $(head -n 3 "$1")" \
    "Use a root login or --sudo, and stop whatever still writes there."
}

list_tree() { # SCRATCH_FILE
  {
    # Few names need escaping, and sed would take as long as the walk.
    find . -path "*[\\\\$SEP$NL]*" -fprintf "$1.odd" "%p\\0$FIELDS\\0" \
      -o -printf "%p$FIELDS\\n" 2>"$1.complaints" || check_walk "$1.complaints"
    [ ! -s "$1.odd" ] || escape_rows <"$1.odd"
  } | sort -T "${1%/*}"
}

# The rows of the paths on stdin. One that cannot be read has no row.
list_paths() { # [FIELDS]
  unescape | {
    FORMAT="%p\\0${1:-$FIELDS}\\0" xargs -0r sh -c \
      'find "$@" -maxdepth 0 -printf "$FORMAT" 2>/dev/null || [ $? = 1 ]' find || abort
  } | escape_rows | sort -T "$run"
}

# The device is left out, since a reboot may renumber it.
digest_rows() { cut -d "$SEP" -f 1-6 | sha256sum; }

digest_tree() { # SCRATCH_FILE
  if has_gnu_tools; then
    list_tree "$1" | digest_rows
  else
    {
      find . -exec stat -c '%n %f %h %s %i %z' {} + 2>"$1.complaints" || check_walk "$1.complaints"
    } | sort | sha256sum
  fi
}

fingerprint() { # EXPORT PATH
  enter "$1" "$2"
  live=1
  scratch=$(mktemp -d)
  digest=$(digest_tree "$scratch/listing") || digest=
  rm -rf "$scratch"
  [ "$digest" ]
  say fingerprint "$digest"
}
