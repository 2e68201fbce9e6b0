# shellcheck shell=sh disable=SC2034,SC2154
# Tries what a destination can hold, and fits rsync's options to that. Both movers run it.
# lacks.py explains the words in `lacks`. Those in `may_drop` are the losses that were accepted.
PROBE=.nfs-migrator-probe
WHOLE_SECOND=200109090146.40

has_word() { case " $1 " in *" $2 "*) ;; *) return 1 ;; esac } # WORDS WORD

is_dropped() { has_word "$lacks" "$1" && has_word "$may_drop" "$1"; }

# The times that the current folder keeps, and that the tools here can set.
times_kept() {
  : >timed && touch -t $WHOLE_SECOND timed && [ "$(stat -c %Y timed)" = 1000000000 ] && echo times
  touch -r "$run/sample" timed && [ "$(stat -c %y timed)" = "$(stat -c %y "$run/sample")" ] && echo fine-times
  ln -s timed link && touch -h -t $WHOLE_SECOND link && [ "$(stat -c %Y link)" = 1000000000 ] && echo link-times
}

# A rename onto one of a file's names makes an NFS client return its delegation.
return_delegation() { # FILE SCRATCH_FOLDER
  ln "$1" "$2/name" && : >"$2/blank" && mv -f "$2/blank" "$2/name" && rm "$2/name"
}

# Over NFS 4.2, a recent Linux forgets a time that was set under a write delegation once that is
# returned. Until then the client shows the right one, so no comparison would notice.
forgets_times() {
  echo >held && touch -t $WHOLE_SECOND held && return_delegation held . && head -q -c 0 held &&
    [ "$(stat -c %Y held)" != 1000000000 ]
}

# Sets `name` to the path of the next line of names_made.
read_name() {
  IFS= read -r name && name=$(printf './%b.' "${name%/}") && name=${name%.}
}

# In the source. Reads rsync's names of what it made.
set_times_again() {
  mkdir -p "$target/$PROBE"
  while read_name; do
    if [ -L "$target/$name" ] || [ ! -f "$target/$name" ]; then continue; fi
    return_delegation "$target/$name" "$target/$PROBE" || abort
    touch -c -r "$name" "$target/$name" 2>/dev/null || : # An app may have removed it since.
  done
  rm -rf "${target:?}/$PROBE"
  touch -r . "$target"
}

try_attributes() {
  kept=$(times_kept | xargs)
  for word in $(cd "$run/control" && times_kept); do has_word "$kept" "$word" || echo "$word"; done
  chmod 604 file && [ "$(stat -c %a file)" = 604 ] || echo modes
  ln file twin && [ "$(stat -c %i file)" = "$(stat -c %i twin)" ] || echo hard-links
  if [ -z "${peer-}" ] && has_word "$kept" times && forgets_times; then echo held-times; fi
  # With no setfattr at hand: --fake-super notes the owner in an xattr.
  set -- --fake-super --owner --group --chown=54321:54321 --itemize-changes "$run/sample" noted
  rsync "$@" 2>&1 | grep -q xattr && echo xattrs
  if command -v setfacl >/dev/null; then setfacl -m u:54321:r file || echo acls; fi
  # A login that is not root was accepted as owning every file.
  [ "$(id -u)" = 0 ] || return 0
  chown 54321:54321 file && [ "$(stat -c %u:%g file)" = 54321:54321 ] || echo owners
}

# In the destination. Where the trial itself cannot be made, the copy fails and says why.
try_folder() {
  rm -rf "$run/control"
  { mkdir "$run/control" && echo >"$run/sample"; } || abort
  if mkdir -m 700 $PROBE 2>/dev/null && echo 2>/dev/null >$PROBE/file; then
    found=$(cd $PROBE && try_attributes 2>"$run/refusals")
    grep -qE 'No space|uota exceeded' "$run/refusals" || echo "$found" | xargs
  fi
  remove_probe
}

remove_probe() { rm -rf $PROBE; }

fit_options() {
  fitted=
  ! has_word "$lacks" link-times || fitted="$fitted --omit-link-times"
  ! has_word "$lacks" fine-times || fitted="$fitted --modify-window=2"
  ! is_dropped hard-links || fitted="$fitted --no-hard-links"
  ! is_dropped acls || fitted="$fitted --no-acls"
  # A setuid file would run as whoever owns the copy.
  ! is_dropped owners || fitted="$fitted --no-owner --no-group --chmod=Fug-s"
  # A filter spares the NFSv4 ACL, which is an xattr too.
  if is_dropped xattrs && [ "$xattr_filters" ]; then
    xattr_filters="$xattr_filters --filter=-x_*"
  elif is_dropped xattrs; then
    fitted="$fitted --no-xattrs"
  fi
  copy_options=$copy_options$fitted compare_options=$compare_options$fitted
}

drops_something() { for word in $may_drop; do is_dropped "$word" && return; done; return 1; }

prepare_pass() { # A FUNCTION THAT PRINTS MORE LACKS, or nothing
  [ -z "$trying" ] || on_destination remove_probe
  guard_pass
  [ -z "$trying" ] || lacks="$lacks $(on_destination try_folder)"
  [ -z "$1" ] || lacks="$lacks $("$1")"
  say lacks "$lacks"
  for word in $(has_word "$may_drop" snapshots || doubtful_snapshot_folders); do
    say lacking "snapshots $word" && abort
  done
  for word in $left_alone; do say left_alone "$word"; done
  for word in modes times owners; do
    if has_word "$lacks" $word && ! is_dropped $word; then say lacking $word && abort; fi
  done
  if is_dropped acls; then require_modes_to_grant_no_more; fi
  fit_options
}

# Without its ACL a file is judged by its mode, whose group bits are the ACL's mask.
require_modes_to_grant_no_more() {
  command -v getfacl >/dev/null ||
    fail "there is no getfacl to tell whether a file would grant more without its ACL" \
      "Install the package acl there, or give --image mover=REF that has it. Or remove the ACLs."
  find_into "$run/acls" ! -type l -exec getfacl --skip-base --numeric --no-effective {} +
  wider=$(awk -F : '
    function judge(  who, at, bit) {
      for (who in rights) for (at = 1; at <= 3; at++) {
        bit = substr(rights[who], at, 1)
        if (substr(mask, at, 1) == "-") bit = "-"
        if (bit == "-" && (substr(mask, at, 1) != "-" || who != "group:" && substr(other, at, 1) != "-")) {
          print file
          exit
        }
      }
      split("", rights); mask = ""
    }
    /^# file: / { file = substr($0, 9) }
    $1 == "group" || $1 == "user" && $2 != "" { rights[$1 ":" $2] = $3 }
    $1 == "mask" { mask = $3 }
    $1 == "other" { other = $3; if (mask == "") split("", rights); judge() }' "$run/acls")
  [ -z "$wider" ] || fail "without its ACL, $wider would grant more than it does" \
    "Remove the ACL with setfacl -b, or narrow its mask. Then run the command again."
}

# For a sync-back from a copy that has no owners of its own. Reads rsync's names of what it made. Each
# gets the owner of the file that it replaced, or else of its folder.
give_owners() { # BACKUP
  while read_name; do
    model=$1/$name
    [ -e "$model" ] || [ -L "$model" ] || model=${name%/*}
    chown -h "$(stat -c %u:%g "$model")" "$name" || abort
  done
}

names_made() { # FILE of rsync's output
  tr '\r' '\n' <"$1" | sed -n 's/\\/\\\\/g; s/\\\\#\([0-7][0-7][0-7]\)/\\0\1/g; s/^[<>c][fdLDS]......... //p'
}
