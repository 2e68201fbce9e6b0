#!/bin/busybox sh
# The initramfs: an ext4 disk as root, with the lab's /usr and /etc laid over it through 9p.
# shellcheck shell=sh
/bin/busybox --install -s /bin
set -e
mkdir -p /proc /dev /disk
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module" || true; done # some need a newer processor
until mount -t ext4 /dev/vda /disk; do sleep 1; done
cd /disk
for tag in usr etc programs linux; do
  mkdir -p layers/$tag
  mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 $tag layers/$tag
done
lay_over() {
  mkdir -p "$1" "layers/$1.upper" "layers/$1.work"
  mount -t overlay -o "lowerdir=$2,upperdir=layers/$1.upper,workdir=layers/$1.work" overlay "$1"
}
lay_over usr layers/linux/usr:layers/programs/usr:layers/usr
lay_over etc layers/programs/etc:layers/etc
mkdir -p shared
mount -t 9p -o trans=virtio,msize=512000 shared shared
mount --move /dev dev
exec switch_root /disk /guest/boot.sh
