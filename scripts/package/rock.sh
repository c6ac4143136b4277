#!/bin/sh
# Fills a rock's folder, $PREFIX. LuaRocks then moves its bin, lib and lua into the tree.
set -eu

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
scripts/package/stage.sh "$stage"

mkdir -p "$PREFIX/bin" "$PREFIX/lib" "$PREFIX/lua" "$PREFIX/doc"
mv "$stage/bin/jostle" "$PREFIX/bin"
mv "$stage"/lib/*.so "$PREFIX/lib"
mv "$stage/share/lua/5.1/jostle" "$PREFIX/lua"
mv "$stage/share/jostle/scripts" "$PREFIX/lua/jostle-scripts"
mv "$stage"/share/doc/jostle/* "$stage/share/man/man1/jostle.1" "$PREFIX/doc"
mv "$stage/share/bash-completion/completions/jostle" "$PREFIX/doc/completion.bash"
