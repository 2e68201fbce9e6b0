# Comparing what a round copied, and advancing the baseline. The lists, beside those of copying.sh:
#   copied      the destination's rows of `work`, taken before the comparison
#   after       the source's rows of `wanted`, taken after it
#   differing   the paths that did not compare equal
#   anchors     busy folders, whose content is compared from inside them
MOST_ANCHORS=32

# From rsync's lines to escaped paths.
itemized_paths() {
  sed 's/^.\{12\}//; s,/$,,; s,^,./,; s,^\./\.$,.,; s/\\/\\\\/g; s/\\\\#\([0-7]\{3\}\)/\\0\1/g' |
    { xargs -d '\n' -r printf '%b\0' || abort; } | sed -z "$ESCAPE" | tr '\0' '\n'
}

under() { FOLDER=$1 awk '{ print ENVIRON["FOLDER"] substr($0, 2) }'; }

compare_part() { # LIST ANCHOR
  folder=$(printf '%s/' "$2" | unescape)
  folder=${folder%/}
  if [ "$2" != . ]; then
    # A busy folder may go at any moment, which leaves what it held unproven.
    cd -P "$folder" 2>/dev/null || return 0
    check_rsync() { exit 0; }
  fi
  as_rsync_list "$1"
  if [ -s "$1.0" ]; then
    compare_with "$folder" --files-from="$1.0" --from0 ${live:+--ignore-missing-args} >"$1.lines"
    [ ! -s "$1.lines" ] || itemized_paths <"$1.lines" | under "$2" >"$1.differing"
  fi
  [ -z "$settling" ] || list_paths <"$1" | under "$2" >"$1.after"
}

compare_root() { compare_with . --exclude='*' | sed 's/.*/./' >"$run/part.root.differing"; }

compare_anchored() {
  number=0
  while IFS= read -r anchor; do
    number=$((number + 1))
    [ ! -s "$run/part.a$number" ] || (compare_part "$run/part.a$number" "$anchor")
  done <"$run/anchors"
}

# Each inode of one side must stand for exactly one of the other.
compare_links() {
  by_path "$run/wanted" "$run/copied" | fields '
    $2 != "d" && ($3 > 1 || $9 > 1) {
      here[$1] = from = $7 ":" $5
      there[$1] = to = $13 ":" $11
      if (from in image && image[from] != to) split_up[from]
      if (to in origin && origin[to] != from) merged[to]
      image[from] = to
      origin[to] = from
    }
    END { for (path in here) if (here[path] in split_up || there[path] in merged) print path }'
}

compare_entries() {
  # Where a link has replaced a folder, the old paths lead through it to some other file.
  on_destination list_paths <"$run/work" | fields '
    { parent = $1 }
    sub(/\/[^\/]*$/, "", parent) && !(parent in folder) { next }
    $2 == "d" { folder[$1] }
    { print }' >"$run/copied"
  {
    by_path -v 1 -v 2 "$run/wanted" "$run/copied" | paths_of
    compare_links
  } >"$run/part.entries.differing"
}

compare_work() {
  rm -f "$run"/part.*
  parts=${heavy:+$workers}
  fields -v to="$run/part." -v parts="${parts:-1}" -v rows="$rows" '
    FILENAME == ARGV[1] { anchor[$0] = FNR; anchored = 1; next }
    anchored {
      parent = $1
      while (sub(/\/[^\/]*$/, "", parent)) if (parent in anchor) {
        print "." substr($1, length(parent) + 1) > (to "a" anchor[parent])
        next
      }
    }
    { print $1 > (to "n" ($4 >= '$LARGE' ? large++ % parts : int((FNR - 1) * parts / rows))) }
  ' "$run/anchors" "$run/wanted"
  # The destination's rows must be older than the comparison that vouches for them.
  if [ "$settling" ]; then compare_entries; else spawn compare_entries; fi
  for part in "$run"/part.n*; do spawn compare_part "$part" .; done
  spawn compare_root
  [ ! -s "$run/anchors" ] || spawn compare_anchored
  gather
  sort -u -T "$run" "$run"/part.*.differing >"$run/differing"
}

# A folder that was swapped for another and swapped back shows no change in its files, yet the
# wrong files were read. It does show in the ctime of both the folder and its parent.
possibly_moved_folders() {
  fields '$2 == "d"' "$run/wanted" >"$run/folder-rows"
  paths_of "$run/folder-rows" | list_paths >"$run/folder-rows.now"
  fields -v horizon="$horizon" '
    FILENAME == ARGV[1] { now[$0]; next }
    !($0 in now) || $6 >= horizon {
      busy[parent = $1]
      if (sub(/\/[^\/]*$/, "", parent) && parent in busy) print $1
    }' "$run/folder-rows.now" "$run/folder-rows"
}

# Folders that are merely busy look moved in every pass, and what they hold would never be proven.
# A comparison that stands inside such a folder is not misled by a move.
choose_anchors() {
  possibly_moved_folders | sort -u - "$baseline/moved" |
    awk -F / '{ print NF, $0 }' | sort -n | sed -n "1,${MOST_ANCHORS}s/^[0-9]* //p" >"$run/anchors"
}

# An entry joins the baseline only if it compared equal and provably stood still meanwhile.
advance_baseline() {
  next=$run/baseline
  mkdir "$next"
  possibly_moved_folders >"$next/moved"
  sort -T "$run" "$run"/part.*.after | comm -12 - "$run/wanted" |
    fields -v horizon="$horizon" '
      FILENAME == ARGV[1] { anchor[$0]; next }
      FILENAME == ARGV[2] { if (!($0 in anchor)) { moved[$0]; any = 1 }; next }
      $6 >= horizon { next }
      any { parent = $1; while (sub(/\/[^\/]*$/, "", parent)) if (parent in moved) next }
      { print }' "$run/anchors" "$next/moved" - >"$run/still"
  by_path "$run/differing" "$run/still" | fields '$2 != "d" { print $1 }' >"$run/stubborn"
  by_path -v 1 "$run/still" "$run/differing" >"$run/proven"
  by_path -v 1 "$baseline/source" "$run/work" | sort -m - "$run/proven" >"$next/source"
  paths_of "$run/proven" | by_path - "$run/copied" >"$run/proven-copies"
  by_path -v 1 "$baseline/destination" "$run/work" |
    sort -m - "$run/proven-copies" >"$next/destination"
  by_path -v 1 "$run/destination" "$run/work" | sort -m - "$run/copied" >"$next/entries"
  fields '$2 == "d"' "$next/entries" >"$next/folders"
  on_destination flush
  rm -rf "$state/baseline"
  mv "$next" "$state/baseline"
  baseline=$state/baseline
}

# Flushing a whole file system also waits for whatever else is being written to it.
flush_paths() { unescape | xargs -0r sync 2>/dev/null || flush; }

flush_work() {
  if [ "$rows" -gt 50 ]; then
    on_destination flush
  else
    fields '$2 == "f" || $2 == "d" { print $1 }' "$run/wanted" | on_destination flush_paths
  fi
}

list_allocation() { list_paths '\001%s\001%b'; }

# File systems count blocks in their own ways, so only a file that lost all its holes is named.
check_holes() {
  fields '$2 == "f" && $4 >= '$LARGE' { print $1 }' "$run/wanted" | list_allocation |
    fields '$3 * 512 + '$LARGE' <= $2 { print $1 }' >"$run/sparse"
  [ -s "$run/sparse" ] || return 0
  filled=$(on_destination list_allocation <"$run/sparse" |
    fields '$3 * 512 >= $2 { print $1 }' | first_few)
  [ -z "$filled" ] || say filled "$filled"
}
