#!/bin/sh
# Usage: glibc.sh ROOT
# Copies this Debian's glibc into an image: what the exporter links to, and what NVML does.
set -eu
root=$1
libraries=/lib/$(gcc -print-multiarch)
loader=$(readelf -l "$root/usr/local/bin/gpu_node_exporter" | sed -n 's/.*interpreter: \(.*\)]/\1/p')

for library in libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1 libgcc_s.so.1; do
	install -D "$libraries/$library" "$root$libraries/$library"
done
install -D "$loader" "$root$loader"

# From these a vulnerability scanner learns what is in the image.
install -D -m 644 /usr/lib/os-release "$root/etc/os-release"
mkdir -p "$root/var/lib/dpkg/status.d"
for package in libc6 libgcc-s1; do
	dpkg-query --status $package >"$root/var/lib/dpkg/status.d/$package"
	install -D -m 644 /usr/share/doc/$package/copyright "$root/usr/share/doc/$package/copyright"
done
