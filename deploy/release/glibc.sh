#!/bin/sh
# Usage: glibc.sh ROOT
# Copies this Debian's glibc into an image: what the exporter links to, and what NVML does. For another machine it takes the cross compiler's.
set -eu
root=$1
loader=$(readelf -l "$root/usr/local/bin/gpu_node_exporter" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
case $loader in
*aarch64*) machine=aarch64-linux-gnu cross=-arm64-cross ;;
*) machine=x86_64-linux-gnu cross=-amd64-cross ;;
esac
libraries=/usr/$machine/lib
if [ $machine = "$(gcc -print-multiarch)" ]; then
	libraries=/lib/$machine cross=''
fi

for library in libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1 libgcc_s.so.1; do
	install -D "$libraries/$library" "$root/lib/$machine/$library"
done
install -D "$libraries/$(basename "$loader")" "$root$loader"

# From these a vulnerability scanner learns what is in the image.
install -D -m 644 /usr/lib/os-release "$root/etc/os-release"
mkdir -p "$root/var/lib/dpkg/status.d"
for package in libc6 libgcc-s1; do
	dpkg-query --status "$package$cross" >"$root/var/lib/dpkg/status.d/$package"
	install -D -m 644 /usr/share/doc/$package/copyright "$root/usr/share/doc/$package/copyright"
done
