# Finding what changed since the baseline, and copying it. The lists, all in the run's folder:
#   source, destination   the rows of both trees as the round began
#   work                  the paths to put right, and their parents
#   wanted, present       the rows of `work` in the source and in the destination
LARGE=1048576
MANY=2000

list_all() { list_tree "$run"; }
list_folders() { list_tree "$run" -type d; }

# Nothing mounts the destination. So in the downtime, just after a pass that listed it all, a large
# one is only checked for entries that came or went, which shows in its folders.
list_destination() {
  if [ -z "$live" ] && [ "$just_listed" ] &&
    on_destination list_folders | cmp -s - "$baseline/folders"; then
    ln "$baseline/entries" "$run/destination"
  else
    on_destination list_all >"$run/destination"
  fi
}

changed_rows() { comm -3 "$baseline/$1" "$run/$1" >"$run/changed.$1"; } # SIDE

with_parents() {
  awk '{ print; while (sub(/\/[^\/]*$/, "") && !seen[$0]++) print }' | sort -u -T "$run"
}

find_work() {
  rm -f "$run/source" "$run/destination"
  spawn eval 'list_destination; changed_rows destination'
  list_all >"$run/source"
  changed_rows source
  gather
  if [ ! -s "$run/changed.source" ] && [ ! -s "$run/changed.destination" ]; then
    : >"$run/work"
    return
  fi
  fields '{ sub(/^\t/, "", $1); print $1 }' "$run/changed.source" "$run/changed.destination" |
    sort -u -T "$run" >"$run/changed"
  select_work
  # Links are only kept among names that are copied together, and a folder's rename moves one
  # name of a file without touching its ctime.
  fields '$2 != "d" && $3 > 1 { print $7 ":" $5 }' "$run/wanted" >"$run/inodes"
  if [ -s "$run/inodes" ]; then
    fields 'NR == FNR { shared[$0]; next } $3 > 1 && ($7 ":" $5) in shared { print $1 }' \
      "$run/inodes" "$run/source" | sort -u -T "$run" -o "$run/changed" - "$run/changed"
    select_work
  fi
  say changed "$(grep -cvx '\.' "$run/changed" || :)"
}

select_work() {
  with_parents <"$run/changed" >"$run/work"
  spawn eval 'by_path "$run/work" "$run/destination" >"$run/present"'
  by_path "$run/work" "$run/source" >"$run/wanted"
  gather
}

remove_paths() { unescape | xargs -0r rm -rf; }
make_folders() { unescape | xargs -0r mkdir -p; }

# Afterwards every parent of a wanted path is a real folder, so no write can follow a link.
clear_the_way() {
  by_path -a 1 "$run/present" "$run/wanted" |
    fields '$2 != $8 || ($2 != "d" && ($2 != "f" || $3 > 1)) { print $1 }' >"$run/doomed"
  [ ! -s "$run/doomed" ] || on_destination remove_paths <"$run/doomed"
  by_path -a 1 "$run/wanted" "$run/present" |
    fields '$2 == "d" && $8 != "d" { print $1 }' >"$run/new"
  [ ! -s "$run/new" ] || on_destination make_folders <"$run/new"
}

# In a list, "." would stand for all that the root holds; rsync sends the root itself with any
# path that starts "./".
as_rsync_list() { sed '/^\.$/d' "$1" | unescape >"$1.0"; }

# Without --force or --delete, rsync changes nothing but the listed paths.
copy_paths() { # LIST OPTION...
  list=$1
  shift
  [ -s "$list" ] || return 0
  as_rsync_list "$list"
  if [ -s "$list.0" ]; then
    copy_with --files-from="$list.0" --from0 ${live:+--ignore-missing-args} "$@"
  else
    copy_with --exclude='*'
  fi
}

clone_large_files() {
  [ -z "$peer" ] && [ -s "$run/large" ] || return 1
  case $source_kind in xfs | btrfs | zfs) ;; *) return 1 ;; esac
  paths_of "$run/large" >"$run/cloned"
  unescape <"$run/cloned" |
    xargs -0 cp -a --reflink=always --remove-destination --parents -t "$target" 2>/dev/null ||
    return 1
  say cloned "$(fields '{ bytes += $4 } END { printf "%.0f %d", bytes, NR }' "$run/large")"
}

copy_share() { # NUMBER
  # --sparse writes a kilobyte at a time, which costs a large file most of its speed.
  copy_paths "$run/share.dense.$1" $rewrite --no-sparse
  copy_paths "$run/share.mixed.$1" $rewrite
}

copy_in_parallel() { # WORKERS
  rm -f "$run"/share.*
  fields '$2 == "f" && $3 == 1 && $4 >= '$LARGE "$run/wanted" >"$run/large"
  if clone_large_files; then
    copy_paths "$run/cloned"
  else
    paths_of "$run/large" | list_paths '\001%s\001%b' | sort -t "$SEP" -k 2,2nr |
      fields -v to="$run/share" -v workers="$1" '{
        least = 0
        for (n = 1; n < workers; n++) if (load[n] < load[least]) least = n
        load[least] += $2
        print $1 > (to ($3 * 512 < $2 ? ".mixed." : ".dense.") least)
      }'
  fi
  # Neighbours stay together, and all names of a linked file go to one rsync.
  fields -v to="$run/share.mixed." -v workers="$1" -v rows="$rows" '
    $2 == "d" { next }
    $3 > 1 { print $1 >> (to 0); next }
    $2 != "f" || $4 < '$LARGE' { print $1 >> (to int((NR - 1) * workers / rows)) }' "$run/wanted"
  for share in $(seq 0 $(($1 - 1))); do spawn copy_share "$share"; done
  gather
  # Last, since writing into a folder moves its time.
  fields '$2 == "d" { print $1 }' "$run/wanted" >"$run/folders"
  copy_paths "$run/folders"
}

copy_work() {
  say phase copying
  count_workers
  clear_the_way
  rows=$(wc -l <"$run/wanted")
  heavy=$(fields '$2 == "f" && $4 >= '$LARGE' || NR > '$MANY' { print 1; exit }' "$run/wanted")
  if [ -z "$heavy" ]; then
    paths_of "$run/wanted" >"$run/all"
    copy_paths "$run/all" $rewrite
  elif [ "$limited" ]; then
    copy_in_parallel 1
  else
    copy_in_parallel "$workers"
  fi
  report_progress
  say phase comparing
}
