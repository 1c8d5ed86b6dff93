#!/busybox sh
# shellcheck shell=dash
# The guest's first program: loads the disk drivers and hands over to the agent.
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod "$module"; done
while [ ! -b /dev/sda ] || [ ! -b /dev/sdb ]; do /busybox usleep 10000; done
# The two disks are probed side by side, so either may get either name.
for root in sda sdb; do /busybox mount -t ext4 -o noatime /dev/$root /disk 2>&- && break; done
[ "$root" = sda ] && mailbox=/dev/sdb || mailbox=/dev/sda
exec /busybox switch_root /disk /agent/init "$mailbox"
