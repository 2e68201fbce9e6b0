#!/bin/bash
# boot.sh RUN_DIR VERSION owned|detached: process 1 of a lab. When it ends, the whole lab ends.
set -euo pipefail
[[ $$ == 1 ]] || { echo "boot.sh is started by 'python -m tests.lab up'" >&2; exit 1; }

here=$(dirname "$0") version=$2 lifetime=$3
export LAB_DIR=$1 HOME=$1/home KUBECONFIG=$1/home/.kube/config
export PATH=$LAB_HOME/kubernetes-$version/bin:$LAB_HOME/tools/bin:$PATH
# Trades memory, which is ample, for the processor time that several labs compete for.
export GOGC=400
NODE_IP=192.0.2.1 POD_RANGE=192.0.2.0/24
API_IP=198.51.100.1 SERVICE_RANGE=198.51.100.0/24

start() { local name=$1; shift; "$@" >"log/$name.log" 2>&1 & }

# await LOG CMD...: repeats CMD until it succeeds.
await() {
  local log=$1 end=$((SECONDS + 180)); shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || { tail "log/$log.log"; echo "timed out waiting for $log"; exit 1; }
    sleep 0.2
  done
  echo "${SECONDS}s: $log"
}

private_files() {
  local pid folder setting
  read -r pid _ </proc/self/stat # still the machine's /proc, so this is the pid as seen from outside
  echo "$pid" >pid
  mount -t proc proc /proc
  mkdir -p overlay/{usr,etc}{,.work} srv/nfs/{old,new} srv2/nfs2/data log/var pki sysctl cni "$HOME"/.{kube,ssh}
  mount -t overlay overlay -o "lowerdir=$LAB_HOME/debian/usr:/usr,upperdir=$PWD/overlay/usr,workdir=$PWD/overlay/usr.work" /usr
  mount -t overlay overlay -o "lowerdir=/etc,upperdir=$PWD/overlay/etc,workdir=$PWD/overlay/etc.work" /etc
  mount -t tmpfs -o mode=755 tmpfs /run
  mount -t tmpfs -o mode=755 tmpfs /var/lib
  mount --bind log/var /var/log
  echo "$LAB_DIR" >/run/lab-dir
  install -m 755 "$here/mount.nfs" /usr/sbin/mount.nfs

  # Cgroups and sysctls belong to the machine: make them read-only. /proc/sys/net is per namespace.
  for folder in $(findmnt -rn -t cgroup,cgroup2 -o TARGET) /sys/fs/cgroup; do
    mount -o remount,bind,ro "$folder"
  done
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  # The kubelet insists on these values: show it private files that hold them.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
    echo "${setting#*=}" >"sysctl/${setting//\//.}"
    mount --bind "sysctl/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
  mount --bind srv /srv # after the line above, so that a mount made under srv/ shows under /srv too
}

# No link leads out. The API server owns the `kubernetes` Service address, so no kube-proxy is needed.
network() {
  hostname lab
  rm -f /etc/hosts /etc/resolv.conf
  echo "127.0.0.1 localhost lab" >/etc/hosts
  echo "nameserver 127.0.0.1" >/etc/resolv.conf
  ip link set lo up
  ip addr add "$NODE_IP/32" dev lo
  ip addr add "$API_IP/32" dev lo
}

# The owner holds the other end of stdin, which closes however the owner dies.
# As process 1, bash also reaps orphans while it waits.
stay_up() {
  if [[ $lifetime == owned ]]; then read -r _ || exit 0; fi
  while :; do sleep 86400 & wait $!; done
}

# shellcheck source=tests/lab/node/kubernetes.sh
source "$here/kubernetes.sh"
# shellcheck source=tests/lab/node/ssh-hosts.sh
source "$here/ssh-hosts.sh"
cd "$LAB_DIR"
private_files
network
api_server
ssh_hosts
container_runtime
await apiserver api /readyz
controllers
node
await sshd-first ssh 127.0.0.1 true
await sshd-second ssh 127.0.0.2 true
await controllers api /api/v1/namespaces/default/serviceaccounts/default
await kubelet node_ready
touch ready
stay_up
