#!/bin/sh
# Does the main job with an installed shstk, in the working folder, which holds overflow.c.
# Programs come from PATH, and the Python package from Python's. Any arguments are passed to GDB.
set -eux
export DEBUGINFOD_URLS=

chain="parse_line load_config main"
# With GCC on Arm, the function that overflowed has returned by the time of the crash.
[ "$(uname -m)" = aarch64 ] || chain="parse_name $chain"

names_the_chain() {
  cat "$1"
  for name in $chain; do
    grep -q "$name.*overflow\.c:[0-9]" "$1"
  done
}

# shstk-cc finds its assembler, its headers and the libraries.
shstk-cc gcc -g -fno-stack-protector -include shstk.h overflow.c -o overflow
shstk-run --check=software ./overflow | grep '^ok  *instrumented'
shstk-cc gcc -static overflow.c -o static
shstk-run --check=software ./static | grep '^ok  *instrumented'
shstk-gcc-ar --version

# GDB writes the core, wherever this machine would send its own.
gdb -batch "$@" -ex run -ex 'gcore core' -ex 'pipe info shstk-bt | cat >live' ./overflow
names_the_chain live
shstk-bt core >trace
names_the_chain trace

# The library serves a program of the user's.
cat >first.c <<'END'
#include <shstk/trace.h>
int main(void) {
  struct shstk_snapshot *core = shstk_snapshot_open_core(shstk_reader_open(0, 0), "core", 0, 0);
  return !core || !shstk_snapshot_write(core, stdout, 0, 0);
}
END
eval "gcc first.c -o first $(pkg-config --cflags --libs shstk-trace)"
./first >from-c
names_the_chain from-c
python3 -c 'import shstk; print(shstk.open_core("core").text())' >from-python
names_the_chain from-python

# shstk-run finds the library, and the library finds shstk-symbolize, with no help from PATH.
launcher=$(command -v shstk-run)
(PATH=/nowhere "$launcher" --try ./overflow) 2>report && exit 1
names_the_chain report
"$launcher" --check | grep '^ok  *runtime'
echo "the main job works"
