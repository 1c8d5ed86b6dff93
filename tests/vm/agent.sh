#!/bin/sh
# shellcheck shell=dash
# The guest's init. It takes one request a line on the second serial port:
#
#   run    The mailbox disk holds a tar file of the root: script and cwd in $job, and what they need.
#          Run the script, put its output and the files that it changed in the mailbox, and answer
#          "done STATUS".
#   stop   Kill the script. It is answered as above.
mailbox=$1
line=$2
job=/agent/job # Not at the top, where a user's own folders may be.
/agent/bin/busybox --install -s /agent/bin
export PATH=/usr/bin:/agent/bin HOME=/root
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
ulimit -c unlimited

# The last job may have changed these.
reset_settings() {
  echo core >/proc/sys/kernel/core_pattern
  echo 0 >/proc/sys/kernel/core_uses_pid
  echo 0 >/proc/sys/kernel/yama/ptrace_scope
}

list_versions() {
  find . -printf '%i %C@ %p\0'
}

send_back() {
  list_versions >$job/after
  cut -z -d ' ' -f 3- $job/after >$job/names
  { printf '.\0' && sort -z $job/before $job/before $job/after | uniq -zu | cut -z -d ' ' -f 3-; } |
    tar -cPSf "$mailbox" -b 128 -C $job stdout stderr names -C "$PWD" --no-recursion --null -T -
}

run_job() {
  reset_settings
  # Closing the mailbox drops its cached blocks, so each tar sees what the host wrote.
  tar -xPpf "$mailbox" -C / --no-same-owner --warning=no-timestamp -b 128 || echo "broken" >&3
  IFS= read -r folder <$job/cwd
  cd "$folder" || echo "broken" >&3
  list_versions >$job/before
  usleep 10000 # Any change must fall in a later tick of the file system's clock.
  # A background job starts with SIGINT and SIGQUIT ignored.
  (exec setsid env --default-signal LANG=C.UTF-8 /bin/sh -c "echo \$\$ >$job/leader; . $job/script") \
    </dev/null >$job/stdout 2>$job/stderr 3>&-
  status=$?
  kill -KILL -1 2>/dev/null # Whatever the script left running; this spares init and the caller.
  send_back || echo "broken" >&3
  cd / && rm -rf "$folder" $job
  echo "done $status" >&3
}

exec 3<>"$line"
stty 115200 raw -echo <&3
echo ready >&3
while :; do
  read -r request <&3 || continue
  case $request in
  run) run_job & ;;
  stop) read -r leader <$job/leader && kill -KILL "-$leader" ;;
  esac
done
