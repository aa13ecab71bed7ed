#!/usr/bin/env bash
# Rebuilds demo.tar.gz: compiles the shop, records it, and bundles the recording with its binaries.
# Needs root, for private namespaces that keep this machine's name and paths out of the recording.
set -euo pipefail
[[ ${1:-} == --inside ]] || exec unshare --mount --uts "$0" --inside
demo=$(cd "$(dirname "$0")" && pwd)
node=$(command -v node)

hostname demo
mount -t tmpfs none /srv
mkdir /srv/shop
cd /srv/shop
cp "$demo"/{shop,pack}.c .
gcc -O2 -g -nostdlib -shared -fPIC pack.c -o libpack.so
gcc -O2 -g -nostdlib -fno-omit-frame-pointer shop.c -o shop -L. -lpack -Wl,-rpath,/srv/shop,-z,now

bare=(env -i PATH=/usr/bin:/bin HOME=/srv/shop)
# The loader and the vdso are not ours to ship, so record until no sample needs them, and take them out of the bundle.
until [[ -e perf.data ]] && ! "${bare[@]}" perf script -F ip,dso | grep -cE 'ld-linux|vdso' >/dev/null; do
  "${bare[@]}" perf record -g -e cpu-clock:u -F 999 ./shop
done
"${bare[@]}" "$node" "$demo/../dist/cli.cjs" archive --with-recording -o all.tar
mkdir bundle
tar -xf all.tar -C bundle .stackproof .build-id srv
find bundle -xtype l -delete
tar -czf "$demo/demo.tar.gz" -C bundle .stackproof srv .build-id
