# One pass of a copy: chooses the method, and gives the verdict.
BASELINE_FORMAT=1
RECENT_MINUTES=5
LARGE_TREE=10000

fail_moving() { # WHAT
  fail "the source changed during the final pass ($1), so something still writes to it" \
    "Find the writer, which may be outside the cluster, stop it, and run the command again."
}

require_no_difference() {
  [ ! -s "$run/differing" ] ||
    fail "the copy still differs from the source in $(first_few <"$run/differing")" \
      "Check that the destination's file system can hold the source's owners, ACLs and xattrs."
}

conclude() { # DIGEST
  [ ! -s "$run/open" ] || say open "$(first_few <"$run/open")"
  say fingerprint "$1"
}

# A baseline speaks of two particular folders, and of what their servers had in memory.
check_baseline() {
  was_source= was_rest= lapse=
  [ ! -f "$state/sides" ] || read -r was_source was_rest <"$state/sides" || :
  if [ $source_content/$target_content = empty/full ] && [ "$was_source" != "$source_id" ]; then
    fail "the source is empty and the destination is not, as when a disk is not mounted" \
      "Mount the source. If it is meant to be empty, empty the destination by hand."
  fi
  rest="$target_id $source_boot $target_boot $BASELINE_FORMAT"
  if [ "$was_source $was_rest" != "$source_id $rest" ]; then
    lapse=${was_source:+device}
    rm -rf "$state/baseline"
    echo "$source_id $rest" >"$state/sides"
  fi
  baseline=$state/baseline
  # Old temporary files may have been cleaned away.
  for list in source destination moved entries folders; do
    [ -f "$baseline/$list" ] || rm -rf "$baseline"
  done
}

begin_round() {
  # A write in the same clock tick as the one before it leaves ctime as it was.
  if [ $source_clock = fine ]; then margin=0.05; else margin=2; fi
  horizon=$(date -d "$margin seconds ago" +%s.%3N)
  : >"$run/anchors"
  find_work
  if [ -z "$live" ] && [ ! -f "$run/first" ]; then
    ln "$run/source" "$run/first"
    since=$horizon
  fi
  [ ! -s "$run/work" ] || copy_work
}

settling_round() {
  settling=1
  begin_round
  : >"$run/stubborn"
  [ -s "$run/work" ] || return 0
  [ -z "$heavy" ] || choose_anchors
  compare_work
  [ -z "$heavy" ] || check_holes
  advance_baseline
  rewrite=--ignore-times
}

# Whatever is written, made, moved or removed leaves a new ctime on itself or on its folder.
find_new_writes() { list_tree "$run" -newerct "@$since" >"$run/recent"; }

summarise_source() {
  digest_rows <"$run/first" >"$run/digest"
  fields 'match($1, /\/\.nfs[0-9a-f]+$/) && RLENGTH >= 13 { print $1 }' "$run/first" >"$run/open"
}

final_round() {
  settling=
  begin_round
  : >"$run/differing"
  spawn find_new_writes
  spawn summarise_source
  if [ -s "$run/work" ]; then
    spawn flush_work
    [ -z "$heavy" ] || spawn check_holes
    compare_work
  fi
  gather
  if [ -s "$run/recent" ]; then
    comm -23 "$run/recent" "$run/first" | paths_of >"$run/written"
    [ ! -s "$run/written" ] || fail_moving "$(first_few <"$run/written")"
  fi
  require_no_difference
  read -r digest <"$run/digest"
  conclude "$digest"
}

listed_pass() {
  just_listed=
  if [ -f "$state/listed" ]; then
    just_listed=$(find "$state/listed" -mmin -$RECENT_MINUTES)
    rm "$state/listed"
  fi
  if [ -d "$baseline" ]; then
    say method changes
    rewrite=--ignore-times
    [ -z "$live" ] || settling_round
  else
    if [ $target_content = empty ]; then say method first; else say method "${lapse:-unknown}"; fi
    baseline=$run/nothing just_listed=
    mkdir "$baseline"
    touch "$baseline/source" "$baseline/destination" "$baseline/moved"
    # What an interrupted pass left is kept if it looks right; the comparison has the last word.
    rewrite=
    settling_round
    [ -z "$live" ] || [ ! -s "$run/stubborn" ] || settling_round
  fi
  if [ -z "$live" ]; then
    final_round
    return
  fi
  [ ! -s "$run/stubborn" ] || say stubborn "$(first_few <"$run/stubborn")"
  [ "$(wc -l <"$baseline/entries")" -lt $LARGE_TREE ] ||
    touch -r "$run/program" "$state/listed"
}

pass() {
  end_other_runs
  meet_sides
  check_baseline
  reason=$source_lists
  [ $reason != trusted ] || reason=$target_lists
  if [ $reason = trusted ] && [ "$checksum" ] && [ -z "$live" ]; then reason=request; fi
  if [ $reason = trusted ]; then
    listed_pass
  else
    say method $reason
    rm -rf "$baseline"
    whole_pass
  fi
}
