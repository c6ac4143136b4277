#!/bin/sh
# prefix.sh install|uninstall, under $DESTDIR$PREFIX. Installing keeps a record of the files and
# folders that it adds, and uninstalling removes those and no others.
set -eu
umask 022

RECORD=share/jostle/installed.txt

refuse() {
  echo "$1" >&2
  exit 1
}

# shellcheck disable=SC2088 # Most shells leave the tilde of PREFIX=~/x as it is.
case $PREFIX in "~" | "~/"*) PREFIX=$HOME${PREFIX#"~"} ;; esac
root=$(realpath --canonicalize-missing -- "${DESTDIR:+$DESTDIR/}${PREFIX:-/}")

# Folders end in a slash and follow what they hold. One that holds something else by now stays.
remove() {
  recorded=$(cat "$root/$RECORD")
  (cd "$root" && echo "$recorded" | grep -v '/$' | xargs -d '\n' rm -f --)
  echo "$recorded" | grep '/$' | while read -r folder; do
    [ ! -d "$root/$folder" ] || rmdir --ignore-fail-on-non-empty "$root/${folder#./}"
  done
}

uninstall() {
  [ -f "$root/$RECORD" ] || refuse "make install has put nothing in $root: give the same PREFIX"
  remove
  echo "Removed Jostle from $root"
}

install() {
  case $PREFIX in *[\;?]*) refuse "Lua cannot search a PREFIX with ; or ? in it" ;; esac
  # Copying through a build's link would put the source itself on the record.
  [ ! -L "$root/share/lua/5.1/jostle" ] || refuse "$root is a build folder: choose another PREFIX"
  existing=$root
  while [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
  [ -w "$existing/." ] ||
    refuse "Cannot write in $existing: run this as root, or give another PREFIX, such as ~/.local"

  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  scripts/package/stage.sh "$stage"
  # An older version may have files that this one has not.
  [ ! -f "$root/$RECORD" ] || remove

  cd "$stage"
  : >$RECORD
  find . -type f -printf '%P\n' | sort >$RECORD
  find . -depth -type d | while read -r folder; do
    [ -d "$root/$folder" ] || echo "$folder/"
  done >>$RECORD
  # The record goes first, so that an installation that fails midway can be removed.
  mkdir -p "$root"
  cp --parents $RECORD "$root"
  find . -type f -exec cp --parents --remove-destination --target-directory="$root" {} +
  echo "Installed $root/bin/jostle"
}

"$1"
