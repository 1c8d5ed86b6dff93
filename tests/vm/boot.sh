#!/busybox sh
# shellcheck shell=dash
# The guest's first program: loads the disk drivers and hands over to the agent. The kernel's
# command line gives it the names of the two disks, and of the agent's serial port.
shift $(($# - 3)) # Options that the kernel does not know come first.
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do [ ! -e "$module" ] || /busybox insmod "$module"; done
while [ ! -b "/dev/$1" ] || [ ! -b "/dev/$2" ]; do /busybox usleep 10000; done
# The two disks are probed side by side, so either may get either name.
for root in "$1" "$2"; do /busybox mount -t ext4 -o noatime "/dev/$root" /disk 2>&- && break; done
[ "$root" = "$1" ] && mailbox=$2 || mailbox=$1
exec /busybox switch_root /disk /agent/init "/dev/$mailbox" "/dev/$3"
