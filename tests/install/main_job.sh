#!/bin/sh
# Does the main job with an installed shstk, in the working folder, which holds overflow.c.
# Programs come from PATH. Any arguments are passed to GDB.
set -eux
export DEBUGINFOD_URLS=

names_the_chain() {
  cat "$1"
  for name in parse_name parse_line load_config main; do
    grep -q "$name.*overflow\.c:[0-9]" "$1"
  done
}

eval "gcc -g -fno-stack-protector overflow.c -o overflow $(pkg-config --cflags --libs shstk-soft)"

# GDB writes the core, wherever this machine would send its own.
gdb -batch "$@" -ex run -ex 'gcore core' -ex 'pipe info shstk-bt | cat >live' ./overflow
names_the_chain live
shstk-bt core >trace
names_the_chain trace

# shstk-run finds the library, and the library finds shstk-symbolize, with no help from PATH.
launcher=$(command -v shstk-run)
(PATH=/nowhere "$launcher" --try ./overflow) 2>report && exit 1
names_the_chain report
"$launcher" --check | grep '^ok  *runtime'
echo "the main job works"
