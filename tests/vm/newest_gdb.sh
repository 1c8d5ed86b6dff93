#!/bin/sh
# Starts the GDB that is unpacked beside this file, on the libraries and the Python that came with it.
if [ "$(uname -m)" = aarch64 ]; then
  root=${0%/*}/aarch64 gdb=gdb
else
  root=${0%/*}/other gdb=gdb-multiarch
fi
libraries=$root/usr/lib/$(uname -m)-linux-gnu
PYTHONHOME=$root/usr exec "$libraries"/ld-linux-* --library-path "$libraries" \
  "$root/usr/bin/$gdb" --data-directory="$root/usr/share/gdb" \
  -iex "add-auto-load-safe-path ${0%/*/*}" "$@"
