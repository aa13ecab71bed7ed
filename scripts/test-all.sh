#!/usr/bin/env bash
# Installs what the tests need, then builds, lints and tests.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  linux-perf gcc g++ gcc-12-multilib g++-12-multilib clang lld llvm binutils libc6-dbg libdw-dev elfutils dwz musl-tools
  debuginfod golang-go default-jdk-headless chromium firefox-esr zstd xz-utils lz4 bzip2 util-linux libdevel-nytprof-perl
  qemu-system-x86 busybox-static cpio e2fsprogs kmod openssl python3 redis-server sqlite3
)
command -v rustc >/dev/null || packages+=(rustc)

if command -v dpkg-query >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    echo "Installing Debian packages: ${missing[*]}"
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
  fi
else
  echo "This is not Debian. The tests need your system's versions of: ${packages[*]}"
fi

scripts/guest-kernel.sh >/dev/null
scripts/install-runtimes.sh

npm ci # Its prepare step builds dist/.
npm run lint
npm test
