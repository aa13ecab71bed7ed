#!/usr/bin/env bash
# Unpacks Debian's kernel for the test guest into a cache, installing nothing, and prints the cache's path.
# With --debug it also unpacks the debug package, a download of about 320 MB.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/stackproof-guest
mkdir -p "$cache" && cd "$cache"

unpack() { # FOLDER PACKAGE
  exec 9>"$1.lock" && flock 9
  [[ -d $1 ]] && return
  rm -rf "$1.download" && mkdir "$1.download"
  (cd "$1.download" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$2" && dpkg-deb --extract ./*.deb files) >&2
  mv "$1.download/files" "$1" && rm -r "$1.download"
}

[[ -d kernel ]] || unpack kernel "$(apt-cache depends linux-image-6.12-cloud-amd64 | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')"
release=$(ls kernel/lib/modules)
[[ -f kernel/lib/modules/$release/modules.dep ]] || PATH=$PATH:/usr/sbin depmod --basedir kernel "$release"
[[ ${1:-} != --debug ]] || unpack debug "linux-image-$release-dbg"
echo "$cache"
