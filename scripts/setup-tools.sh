#!/bin/sh
# setup-tools.sh PREFIX NAME=VERSION... NAME==VERSION...
# Installs those that PREFIX lacks: with one "=" from conda-forge, and with two by pip.
set -eu
prefix=$1
shift

exists() { [ -e "$1" ]; }

conda='' conda_missing=false pip_missing=''
for wanted in "$@"; do
  name=${wanted%%=*} version=${wanted##*=}
  case $wanted in
  *==*)
    exists "$prefix"/lib/python*/site-packages/"$name-$version.dist-info" ||
      pip_missing="$pip_missing $wanted"
    ;;
  *)
    conda="$conda $wanted"
    exists "$prefix/conda-meta/$name-$version".*.json || conda_missing=true
    ;;
  esac
done

# shellcheck disable=SC2086 # The lists are split into words on purpose.
if $conda_missing; then
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba first: it is needed to put$conda under $prefix" >&2
    exit 1
  fi
  action=create
  [ -d "$prefix/conda-meta" ] && action=install
  echo "Installing$conda under $prefix" >&2
  micromamba "$action" --yes --quiet --log-level error --prefix "$prefix" --override-channels \
    --channel conda-forge $conda
fi

# shellcheck disable=SC2086
if [ -n "$pip_missing" ]; then
  echo "Installing$pip_missing under $prefix" >&2
  "$prefix/bin/python" -m pip install --quiet --root-user-action=ignore $pip_missing
fi
