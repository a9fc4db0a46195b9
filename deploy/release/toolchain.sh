#!/bin/sh
# Usage: toolchain.sh MACHINE SUBDIR FILE
# Writes FILE, a C compiler for the machine whose programs need no more than glibc 2.28, which is RHEL 8's.
set -eu
machine=$1 subdir=$2 file=$3
gcc=$machine-linux-gnu-gcc
if [ "$(uname -m)" = "$machine" ]; then
	gcc=gcc
elif ! command -v "$gcc" >/dev/null; then
	echo "$gcc is not on PATH. Install a cross compiler, or leave that machine out with make dist ARCHES=..." >&2
	exit 1
fi
dir=$(dirname "$(dirname "$file")")/sysroot-$machine
"$(dirname "$0")/conda.sh" "$dir" "sysroot_$subdir=2.28"
cat >"$file" <<END
#!/bin/sh
root="$dir/$machine-conda-linux-gnu/sysroot"
exec $gcc --sysroot="\$root" -isystem "\$root/usr/include" -B"\$root/usr/lib64" -L"\$root/usr/lib64" -L"\$root/lib64" "\$@"
END
chmod +x "$file"
