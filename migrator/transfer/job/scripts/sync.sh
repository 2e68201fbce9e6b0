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

  cd "$source" || abort
  if [ "$look_for_acls" ]; then
    refuse_acls source "$(find_acls)" "$source_acls_tolerated"
    refuse_acls destination "$(on_destination find_acls)" "$destination_acls_tolerated"
  fi
  guard_pass
  [ -z "$live" ] || try_a_posix_acl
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
  sample=$(rsync --dry-run --recursive --existing --xattrs --8-bit-output --out-format='%i %n' \
    --filter='+x system.posix_acl_access' --filter='-x *' --remote-option=--fake-super ./ ./ \
    2>/dev/null | sed -n '/\\#/d; s/^.[fd].\{8\}x //p' | head -n 1)
  [ "$sample" ] || return 0
  probe=$target/.nfs-migrator-probe
  mkdir -p "$probe" && chmod 700 "$probe"
  [ -d "./$sample" ] || truncate -s "$(stat -c %s "./$sample")" "$probe/sample" || :
  case $sample in */) set -- --exclude='*' ;; *) set -- --size-only --append ;; esac
  rsync --dirs --acls "$@" "./$sample" "$probe/sample" 2>"$run/errors" || :
  rm -rf "$probe"
  ! grep -q 'set_acl.*supported' "$run/errors" ||
    fail "the destination cannot hold POSIX ACLs, as that of $sample, so the copy could grant more" \
      "Mount it over NFSv3, or remove the ACLs with setfacl -b. Then run the command again."
}
