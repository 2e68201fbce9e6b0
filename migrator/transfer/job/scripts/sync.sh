# shellcheck shell=sh disable=SC2034,SC2154
# SOURCE DESTINATION SOURCE_EXPORT DESTINATION_EXPORT
main() {
  require source "$1" "$2"
  source=$real source_name=$5${real#"$1"}/
  require destination "$3" "$4"
  target=$real target_name=$6${real#"$3"}/
  case $source_name in "$target_name"*) refuse overlap destination ;; esac
  case $target_name in "$source_name"*) refuse overlap destination ;; esac
  # Two addresses can serve the same files.
  if [ "$(stat -c '%i %z' "$source")" = "$(stat -c '%i %z' "$target")" ]; then
    refuse overlap destination
  fi
  if [ "$4" != . ] && [ "$target" = "$3" ]; then refuse root destination; fi

  enter_source "$source"
  if [ "$look_for_acls" ]; then
    refuse_acls source "$(find_acls)" "$source_acls_tolerated"
    refuse_acls destination "$(on_destination find_acls)" "$destination_acls_tolerated"
  fi
  prepare_pass "${live:+try_a_posix_acl}"
  if [ -s "$run/acl-sample" ] && ! is_dropped acls; then say lacking "acls $(cat "$run/acl-sample")" && abort; fi
  (while sleep 1; do report_progress; done) &
  say method job
  plain_pass
}

refuse_acls() { # SIDE FOUND TOLERATED
  [ "$2" ] || return 0
  case " $3 " in *" ${2%% *} "*) return 0 ;; esac
  say "$1_acls" "$2"
  abort
}

# rsync fails on an ACL that it cannot set, but leaves the file there with the mask for its group.
# So one is tried first, on an empty stand-in. For the way it is found, see judge_acls.
try_a_posix_acl() {
  # shellcheck disable=SC2086
  sample=$(rsync $exclusions --dry-run --recursive --existing --xattrs --8-bit-output --out-format='%i %n' \
    --filter='+x system.posix_acl_access' --filter='-x *' --remote-option=--fake-super ./ ./ \
    2>/dev/null | sed -n '/\\#/d; s/^.[fd].\{8\}x //p' | head -n 1)
  [ "$sample" ] || return 0
  trial=$target/$PROBE
  mkdir -p "$trial" && chmod 700 "$trial"
  [ -d "./$sample" ] || truncate -s "$(stat -c %s "./$sample")" "$trial/sample" || :
  case $sample in */) set -- --exclude='*' ;; *) set -- --size-only --append ;; esac
  rsync --dirs --acls "$@" "./$sample" "$trial/sample" 2>"$run/errors" || :
  rm -rf "$trial"
  if grep -q 'set_acl.*supported' "$run/errors"; then echo "$sample" >"$run/acl-sample" && echo acls; fi
}
