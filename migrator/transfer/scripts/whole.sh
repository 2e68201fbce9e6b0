# Copying and comparing whole trees, where no list of changes can be trusted.

# rsync sees a missing hard link but not a surplus one. Where none is missing, two trees have the
# same links exactly when this number is the same.
count_extra_names() {
  { find . ! -type d -links +1 -exec stat -c %d:%i {} + || abort; } |
    awk 'seen[$0]++ { extra++ } END { print extra + 0 }'
}

unlink_shared_files() { find . ! -type d -links +1 -exec rm -f {} +; }

compare_trees() {
  compare_with . --delete >"$run/itemized"
  sed 's/^.\{12\}//' "$run/itemized" >"$run/differing"
  links=same
  if [ ! -s "$run/differing" ]; then
    here=$(count_extra_names)
    there=$(on_destination count_extra_names)
    if [ "$here" != "$there" ]; then
      links=differ
      echo "(hard links)" >"$run/differing"
    fi
  fi
}

copy_tree() { # OPTION...
  say phase copying
  copy_with --delete --out-format=%i "$@"
  say changed "$(tr '\r' '\n' <"$output" | grep -c '^[<>ch.*][fdLDS]' || :)"
  report_progress
  say phase comparing
}

whole_pass() {
  if [ "$live" ]; then
    copy_tree
    return
  fi
  before=$(digest_tree "$run")
  # Where ctime counts seconds, a write shows only once the listed second is over.
  if [ "$source_lists" = tools ] || [ "$source_clock" = coarse ]; then spawn sleep 1; fi
  copy_tree
  gather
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
  on_destination flush
  after=$(digest_tree "$run")
  [ "$before" = "$after" ] || fail_moving "some of its entries"
  require_no_difference
  find . -name '.nfs????????*' >"$run/open"
  conclude "$before"
}

differences() {
  meet_sides
  compare_trees
  head -n 10 "$run/differing" | while IFS= read -r path; do say differs "$path"; done
}
