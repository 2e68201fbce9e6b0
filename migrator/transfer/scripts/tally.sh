# shellcheck shell=sh disable=SC2016,SC2154
# Compares two folders entry by entry, and writes to neither. Jobs run it, and so do servers. It
# stands in the first folder, and uses the helpers of plain.sh.

# The lists have lines of PATH, SIDE, TAG and DATA, parted by this.
PART=$(printf '\002')
# Names that would break such a line, or that sha256sum escapes. They are listed one by one.
ODD="*[$(printf '\n\r\002')\\\\]*"
STAMP='%f %u %g %s %Z %y'
AS_A_LINE='as_a_line() { printf %s "$1" | tr "\n\002" "\003\004"; }'

list_content() { # SIDE
  find_into "$run/sums" -type f ! -path "$ODD" -exec sha256sum {} +
  sed "s/^\(.\{64\}\)  \(.*\)/\2$PART$1${PART}sum$PART\1/" "$run/sums" || abort
  : >"$run/odd-sums"
  find_into "$run/lines" -type f -path "$ODD" -exec sh -c "$AS_A_LINE"'
    middle=$1 sums=$2 && shift 2
    for name; do
      sum=$(sha256sum <"$name") || { [ ! -e "$name" ] || exit; continue; }
      printf "%s  %s\0" "${sum%% *}" "$name" >>"$sums"
      as_a_line "$name" && echo "$middle${sum%% *}"
    done' sh "$PART$1${PART}sum$PART" "$run/odd-sums" {} +
  cat "$run/lines" || abort
}

list_entries() { # SIDE
  run=$run/side$1
  mkdir -p "$run"
  [ -z "$content" ] || list_content "$1"
  # After the content, so that a write during that long read shows in the file's time.
  open_all
  find_into "$run/lines" ! -path "$ODD" -exec stat -c "%n$PART$1${PART}stamp$PART$STAMP" {} +
  cat "$run/lines" || abort
  find_into "$run/lines" -path "$ODD" -exec sh -c "$AS_A_LINE"'
    format=$1 && shift
    for name; do
      if stamp=$(stat -c "$format" "$name"); then as_a_line "$name" && echo "$stamp"; fi
    done' sh "$PART$1${PART}stamp$PART$STAMP" {} +
  cat "$run/lines" || abort
  find_into "$run/lines" -type l -exec sh -c "$AS_A_LINE"'
    middle=$1 odd=$2 && shift 2
    for name; do
      line=$name$middle$(readlink "$name") || continue
      case $name${line#"$name$middle"} in
        $odd) as_a_line "$name" && printf %s "$middle" && readlink "$name" | sha256sum ;;
        *) printf "%s\n" "$line" ;;
      esac
    done' sh "$PART$1${PART}link$PART" "$ODD" {} +
  cat "$run/lines" || abort
  echo "listed$PART$1"
}

list_second() { if [ "${peer-}" ]; then call_peer list_entries 2; else on_destination list_entries 2; fi; }

# The first reading of the list learns the folders, and the second judges each entry.
judge_entries() { # LIST
  owners=1
  ! has_word "$lacks" owners || owners=
  awk -F "$PART" -v content="$content" -v since="$since" -v owners="$owners" '
    function parent(path) { sub(/\/[^\/]*$/, "", path); return path }
    function note(kind, path) { if (++count[kind] <= 5) print kind, path }
    # A file system or an old rsync may have cut a copied time short.
    function same_time(one, other) {
      if (length(one) > length(other)) return index(one, other) == 1
      return index(other, one) == 1
    }
    function is_untouched(folder) {
      return (folder, 1) in time && (folder, 2) in time && same_time(time[folder, 1], time[folder, 2])
    }
    function counts(side) {
      return side in type && !((path, side) in filled) && !(path == "./lost+found" && type[side] == "4")
    }
    function judge_missing(  folder, original) {
      for (folder = parent(path); folder != "." && !((folder, 2) in time); ) folder = parent(folder)
      note(is_untouched(folder) ? "damaged" : "removed", path)
      if (type[1] == "4" || mtime[1] <= time[folder, 2]) return
      # rsync leaves .NAME.XXXXXX when it is killed while it copies NAME.
      original = substr(path, length(parent(path)) + 2)
      if (original ~ /^\..+\.[[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]]$/)
        partial[parent(path) "/" substr(original, 2, length(original) - 8)] = path
      else note("newer", path)
    }
    function judge_pair(  same, is_replaced) {
      same = type[1] == type[2] && size[1] == size[2] && data[1] == data[2]
      if (!content && type[1] == "8") same = same && same_time(mtime[1], mtime[2])
      if (same) {
        if (access[1] == access[2]) count["equal"]++; else note("changed", path)
        return
      }
      # Installers give many files one time.
      is_replaced = size[1] != size[2] && ctime[2] >= since && !is_untouched(parent(path))
      if (type[1] type[2] == "88" && same_time(mtime[1], mtime[2]) && !is_replaced && (!content || data[2] != ""))
        note("damaged", path)
      else {
        note("changed", path)
        if (mtime[1] > mtime[2]) note("newer", path)
      }
    }
    function judge(  is_first_a_file, is_second_a_file) {
      is_first_a_file = 1 in type && type[1] != "4"
      is_second_a_file = 2 in type && type[2] != "4"
      if (2 in type) delete partial[path]
      if (is_first_a_file) files++
      if (is_first_a_file && type[1] == "8") bytes += size[1]
      if (is_first_a_file && 2 in type) judge_pair()
      else if (is_second_a_file || (counts(2) && !(1 in type))) note("added", path)
      else if (counts(1) && !(2 in type)) judge_missing()
      split("", type); split("", data)
    }
    NF != 4 { next }
    $3 == "stamp" {
      split($4, word, " ")
      moment = "t" word[6] word[7]
      sub(/0*$/, "", moment)
    }
    NR == FNR {
      if ($3 == "stamp" && word[1] ~ /^4/) time[$1, $2] = moment
      if ($3 == "stamp") filled[parent($1), $2]
      next
    }
    $1 != path { judge(); path = $1 }
    $3 != "stamp" { data[$2] = data[$2] "=" $4; next }
    {
      type[$2] = substr(word[1], 1, 1); access[$2] = word[1] (owners ? " " word[2] " " word[3] : "")
      size[$2] = word[4] + 0; ctime[$2] = word[5] + 0; mtime[$2] = moment
    }
    END {
      judge()
      for (path in partial) note("newer", partial[path])
      printf "tally %.0f %.0f %d %d %d %d %d %d\n", files, bytes, count["equal"], count["changed"],
        count["added"], count["removed"], count["damaged"], count["newer"]
    }' "$1" "$1"
}

tally_folders() {
  meet_sides
  (while sleep 1; do say read "$(cat "$run"/side1/sums 2>/dev/null | wc -l)"; done) &
  counter=$!
  list_second >"$run/second" &
  (list_entries 1) >"$run/first"
  wait $! || abort
  kill $counter
  grep -qx "listed${PART}1" "$run/first" || abort
  grep -qx "listed${PART}2" "$run/second" || abort
  sort "$run/first" "$run/second" >"$run/both" || abort
  judge_entries "$run/both" >"$run/judged" || abort
  if [ "$content" ]; then
    tr '\n' '\0' <"$run/side1/sums" >>"$run/side1/odd-sums" || abort
    sort -z "$run/side1/odd-sums" >"$run/both" || abort
    say sha256 "$(sha256sum <"$run/both" | cut -c -64)"
  fi
  while IFS= read -r line; do say "${line%% *}" "${line#* }"; done <"$run/judged"
}

# Which of these identities belong to the current folder, or to one inside it.
say_found() { # FORMAT IDENTITY...
  format=$1
  shift
  printf '%s\n' "$@" >"$run/sought"
  find_into "$run/identities" -type d -exec stat -c "$format" {} +
  awk 'NR == FNR { sought[$0]; next } $0 in sought' "$run/sought" "$run/identities" >"$run/found" || abort
  while read -r line; do say found "$line"; done <"$run/found"
}
