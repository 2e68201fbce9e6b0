# shellcheck shell=sh disable=SC2154,SC2016
# The slow pass that trusts nothing: rsync, then compare everything. Jobs run it, and so do servers
# that the agent cannot work on. It stands in the source folder, with scratch space in `run`. Its
# transport's script gives it meet_sides, on_destination and exec_rsync.
#
# sh has no pipefail, and -e is off under on_destination, so each step that could cut a list short
# is checked by itself.

# As a file system does that has just been made.
holds_nothing() {
  [ -r . ] && [ -z "$(find_in_volume -mindepth 1 -maxdepth 2 ! -path ./lost+found -print 2>/dev/null | head -n 1)" ]
}

say_if_empty() { if holds_nothing; then echo empty; fi; }

say_lines() { head -n 5 "$2" | while IFS= read -r line; do say "$1" "$line"; done; } # NAME FILE

# What comes before every pass, the agent's too. An app may empty the very folder that an earlier
# pass saw, but a sync-back never empties the old one.
guard_pass() {
  inode=$(stat -c %i .)
  say source_inode "$inode"
  if holds_nothing && { [ "$keep" ] || [ "$inode" != "$known_inode" ]; } &&
    [ -z "$(on_destination say_if_empty)" ]; then
    fix="Mount the source. If it is meant to be empty, empty the destination by hand."
    [ -z "$keep" ] || fix="Restore the source, or roll back with --discard-new-writes."
    fail "the source is empty and the destination is not, as when a disk is not mounted" "$fix"
  fi
  [ -z "$keep" ] || on_destination make_room_to_keep
}

make_room_to_keep() { [ -d "$keep" ] || mkdir -m 700 "$keep"; }

# In a folder that is in use, entries vanish under a walk. Any other complaint is a failure.
find_into() { # FILE FIND_ARGUMENT...
  list=$1
  shift
  find_in_volume "$@" >"$list" 2>"$run/complaints" && return
  [ -s "$run/complaints" ] ||
    fail "the disk is full where the lists are kept ($run), or find was killed" \
      "Free space there, then run the command again."
  complaint=$(grep -vE ': (No such file or directory|Not a directory)$' "$run/complaints" | head -n 1)
  [ -z "$complaint" ] || fail "not all of the folder can be read: $complaint" \
    "Copy as root: use a root login or --sudo, on an export that does not squash root."
}

# Opening a file makes an NFS client ask its server, and a server recall its delegation.
open_all() { find_into /dev/null -type f -exec head -q -c 0 {} +; }

digest_of() { sort "$1" >"$1.sorted" && sha256sum <"$1.sorted" >"$1.sum" && cut -c -64 "$1.sum"; }

# Runs over the last listing. is_newer() sets an entry's ctime against SINCE, which is in digits.
awk_on_stamps() { # SINCE PROGRAM
  awk -v since="$1" 'function digits(time) { gsub(/[^0-9]/, "", time); return time }
    function is_newer() { return "t" digits($9 $10) > "t" since }'"
    $2" "$run/stamps"
}

# Prints a digest of all metadata, then the newest ctime as digits.
digest_stamps() {
  open_all
  find_into "$run/stamps" -exec stat -c '%i %f %u %g %s %y %z %n' {} +
  digest=$(digest_of "$run/stamps") || abort
  newest=$(awk_on_stamps '' '$11 == "+0000" && $9 $10 > newest { newest = $9 $10 }
    END { print digits(newest) }') || abort
  echo "$digest:$newest"
}

digest_content() {
  find_into "$run/sums" -type f -exec sha256sum {} +
  digest_of "$run/sums" || abort
}

# Prints a fingerprint's last field, from the last listing. A client that holds a delegation shows a
# file's old times, and later moves both to its last write. A newer ctime alone is a real change.
digest_but_file_times() {
  [ "$tool" = job2 ] || return 0
  awk_on_stamps "${since-}" '$11 == "+0000" && $2 ~ /^8...$/ && (since == "" || !is_newer() || $6 $7 == $9 $10) {
      sub(/ [^ ]* [^ ]* [+]0000 [^ ]* [^ ]* [+]0000/, "")
    }
    { print }' >"$run/timeless" || abort
  digest=$(digest_of "$run/timeless") || abort
  echo ":$digest"
}

say_newer() { # RECORD CTIME, from the last listing
  awk_on_stamps "$2" '$11 == "+0000" && is_newer() {
      for (field = 1; field <= 11; field++) sub(/^[^ ]* /, "")
      newer[parent = $0]
      if (sub(/\/[^\/]*$/, "", parent)) parents[parent]
    }
    END { for (path in newer) if (!(path in parents)) print path }' |
    sort >"$run/newer"
  say_lines "$1" "$run/newer"
}

say_fingerprint() {
  [ -z "$content" ] || content=:$(digest_content)
  # Last, so that they show what was written during that long read.
  stamps=$(digest_stamps)
  [ -z "$content" ] || content=$content$(digest_but_file_times)
  say fingerprint "$tool:$stamps$content"
  [ -z "$since" ] || say_newer newer "$since"
}

# While the app runs, a path that changed under rsync is left for the next pass.
run_rsync() { # OUTPUT OPTION...
  output=$1 status=0
  shift
  exec_rsync "$@" >>"$output" 2>"$run/errors" &
  echo $! >"$run/sender"
  wait $! || status=$?
  : >"$run/sender"
  [ $status != 0 ] || return 0
  # rsync ends a line of progress on the stream of its complaint, which leaves an empty one there.
  grep -vE '^(rsync error:|[[:space:]]*$)' "$run/errors" >"$run/refusals" || :
  grep -vE "$harmless" "$run/refusals" >"$run/complaints" || :
  if [ $status = 23 ] && [ -s "$run/refusals" ] && [ ! -s "$run/complaints" ]; then return; fi
  grep -vE "$vanished" "$run/complaints" >"$run/faults" || :
  if [ "$live" ] && [ $status = 24 ]; then return; fi
  if [ "$live" ] && [ $status = 23 ] && [ -s "$run/complaints" ] && [ ! -s "$run/faults" ]; then
    return
  fi
  say rsync "$status $(cat "$run/faults" "$run/complaints" | head -n 3 | tr '\n' '|')"
  abort
}

# The progress file's first line names the run of rsync that writes to it.
report_progress() {
  read -r name 2>/dev/null <"$run/progress" || return 0
  for mark in 'xfr#' %; do
    say progress "$name $(tail -c 4000 "$run/progress" | tr '\r' '\n' | grep "$mark" | tail -n 1)"
  done
}

copy_tree() { # OPTION...
  say phase copying
  copies=$((${copies-0} + 1))
  echo "rsync$copies" >"$run/progress"
  backup=${keep:+$keep/$(date +%Y%m%dT%H%M%SZ)-$$-$copies}
  [ -z "$keep" ] || set -- "$@" --backup --backup-dir="$backup"
  is_ownerless='' forgets=''
  if [ "$target" ] && has_word "$lacks" held-times; then forgets=1; fi
  if [ "$keep" ] && is_dropped owners; then is_ownerless=1; fi
  names=$is_ownerless$forgets
  # shellcheck disable=SC2086
  run_rsync "$run/progress" $copy_options $exclusions --delete --out-format="%i${names:+ %n}" "$@"
  [ -z "$forgets" ] || names_made "$run/progress" | set_times_again || abort
  [ -z "$is_ownerless" ] || names_made "$run/progress" | on_destination give_owners "$backup" || abort
  say changed "$(tr '\r' '\n' <"$run/progress" | grep -c '^[<>ch.*][fdLDS]' || :)"
  report_progress
  say phase comparing
}

flush() {
  case $(sync --help 2>&1 || :) in
    # Its -f reports no error, so each file is asked afterwards.
    *BusyBox*-f*) sync -f . && find_in_volume -type f -exec sync . {} + ;;
    *--file-system*) sync -f . ;;
    *) sync ;;
  esac || echo migrate-flush-failed
}

flush_destination() {
  complaint=$(on_destination flush 2>&1) || abort
  case $complaint in *migrate-flush-failed*)
    fail "the copy could not be flushed to disk ($(echo "$complaint" | head -n 1))" \
      "Check the destination's disk and the kernel's log, then run the command again."
    ;;
  esac
}

# rsync sees a missing hard link but not a surplus one. Where none is missing, two trees have the
# same links exactly when this number is the same.
count_extra_names() {
  find_into "$run/links" ! -type d -links +1 -exec stat -c %d:%i {} +
  awk 'seen[$0]++ { extra++ } END { print extra + 0 }' "$run/links" || abort
}

unlink_shared_files() { find_in_volume ! -type d -links +1 -exec rm -f {} +; }

list_differing() { # OPTION...
  : >"$run/itemized"
  # shellcheck disable=SC2086
  run_rsync "$run/itemized" $compare_options $exclusions --delete --8-bit-output --out-format='%i %n' "$@"
  cut -c 13- "$run/itemized" >"$run/differing"
}

compare_trees() {
  on_destination open_all
  list_differing --checksum
  links=same
  if [ ! -s "$run/differing" ] && ! is_dropped hard-links; then
    here=$(count_extra_names)
    there=$(on_destination count_extra_names)
    if [ "$here" != "$there" ]; then
      links=differ
      echo "(hard links)" >"$run/differing"
    fi
  fi
}

stamp_suspects() {
  sed 's,^,./,' "$run/suspects" | tr '\n' '\0' | xargs -0 stat -c '%i %s %y %z %n' 2>/dev/null || :
}

# What a destination drops in silence would fail the last pass, with the app down. Here it shows as an
# entry that stands still and differs after a second copy.
say_stubborn() {
  list_differing
  [ -s "$run/differing" ] || return 0
  head -n 1000 "$run/differing" >"$run/suspects"
  stamp_suspects >"$run/before"
  copy_tree
  list_differing
  stamp_suspects >"$run/after"
  awk 'FILENAME ~ /before$/ { stamps[$0]; next }
    FILENAME ~ /differing$/ { differs["./" $0]; next }
    $0 in stamps { sub(/^[^\/]* \.\//, "./"); if ($0 in differs) print }' \
    "$run/before" "$run/differing" "$run/after" >"$run/stubborn" || abort
  say_lines stubborn "$run/stubborn"
}

plain_pass() {
  say last_pass read-all
  if [ "$live" ]; then
    copy_tree
    [ -z "$trying" ] || say_stubborn
    flush_destination
    return
  fi
  before=$(digest_stamps)
  # Where ctime counts seconds, a write shows only once the listed second is over.
  case $before in *000000000) sleep 1 ;; esac
  copy_tree
  # Before the comparison, so that it never holds a write that the copy lacks.
  content=$(digest_content)
  compare_trees
  if [ -s "$run/differing" ] && [ $links = same ]; then
    copy_tree --checksum
    compare_trees
  fi
  if [ $links = differ ]; then
    on_destination unlink_shared_files
    copy_tree
    compare_trees
  fi
  flush_destination
  after=$(digest_stamps)
  if [ "$before" != "$after" ]; then
    say moving
    say_newer moving "${before#*:}"
  elif [ -s "$run/differing" ]; then
    say_lines differs "$run/differing"
  else
    grep -Eo '\./(.*/)?\.nfs[0-9a-f]{8,}$' "$run/stamps" >"$run/open" || :
    say_lines open "$run/open"
    timeless=$(digest_but_file_times)
    say fingerprint "$tool:$before:$content$timeless"
    stamps=$(on_destination digest_stamps)
    timeless=$(digest_but_file_times)
    say copy_fingerprint "$tool:$stamps:$content$timeless"
  fi
}

compare_folders() {
  meet_sides
  fit_options
  open_all
  compare_trees
  say_lines differs "$run/differing"
}
