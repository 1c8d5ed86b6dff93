#!/bin/sh
# For bash and dash: errors, traps, subshells and pipelines.
grep VmFlags: "/proc/$$/smaps" >&3
trap 'echo "exit trap $?"' EXIT
trap 'echo signal trap' USR1
descend() {
  if [ "$1" -gt 0 ]; then descend $(($1 - 1)); else return 3; fi
}
descend 20
echo "returned $?"
kill -USR1 $$
(: "${unset_variable?is not set}") 2>/dev/null || echo "expansion failed"
(eval 'if then') 2>/dev/null || echo "syntax failed"
(set -e; false; echo "not reached")
command eval 'echo $((1 / 0))' 2>/dev/null
no-such-command 2>/dev/null
echo "missing $?"
echo "$(echo one | tr '[:lower:]' '[:upper:]')."
test 1 -eq x 2>/dev/null
# shellcheck disable=SC3044
[ -z "${BASH_VERSION-}" ] || enable -f /no/such/library.so nothing 2>/dev/null || echo "load failed"
sh -c 'exit 9' &
wait $!
echo "waited $?"
exit 4
