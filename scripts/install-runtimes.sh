#!/usr/bin/env bash
# Installs the runtimes that test/runtimes records, from conda-forge, into a cache outside the repository.
set -euo pipefail
cache=${STACKPROOF_TEST_RUNTIMES:-${XDG_CACHE_HOME:-$HOME/.cache}/stackproof-test-runtimes}

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not installed, so the tests of most versions of Python, Java and Node, of current Go, .NET and Erlang will be skipped."
  exit 0
fi

install() {
  local folder=$cache/$1
  shift
  [[ $(cat "$folder/.installed" 2>/dev/null) == "$*" ]] && return
  echo "Installing from conda-forge: $*"
  rm -rf "$folder"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$folder" "$@"
  echo "$*" >"$folder/.installed"
}

install python-3.10 python=3.10
install python-3.12 python=3.12 numpy
install python-3.13 python=3.13
install python-3.14 python=3.14
install python-newest 'python>=3.15' numpy
install jdk-21 openjdk=21
install jdk-25 openjdk=25
install node-22 nodejs=22
install node-24 nodejs=24
install go 'go-nocgo>=1.26'
install dotnet dotnet-sdk
install erlang erlang

# The Firefox Profiler's loader needs Node 24, so it is no dependency of the package.
loader=@firefox-devtools/profiler-cli@0.10.0
if [[ $(cat "$cache/firefox-profiler/.installed" 2>/dev/null) != "$loader" ]]; then
  echo "Installing from npm: $loader"
  mkdir -p "$cache/firefox-profiler"
  npm install --silent --ignore-scripts --prefix "$cache/firefox-profiler" "$loader"
  echo "$loader" >"$cache/firefox-profiler/.installed"
fi
