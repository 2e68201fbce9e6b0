#!/bin/bash
# Process 1 of a guest. When it ends, the kernel panics and the emulator exits.
# shellcheck disable=SC2154 # the settings give role, name, address, gateway and pod_range
set -eu
export PATH=/usr/sbin:/usr/bin
# shellcheck source=/dev/null
source /guest/settings

start() { "$@" >"/var/log/${1##*/}.log" 2>&1 & }

system() {
  mkdir -p /proc /sys /run /root /tmp /var/{log,tmp} /dev/{pts,shm}
  mount -t proc proc /proc
  mount -t sysfs sys /sys
  mount -t tmpfs -o mode=755 run /run
  mount -t devpts pts /dev/pts
  mount -t tmpfs shm /dev/shm
  ln -sfn /run /var/run
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin
  ln -s fd/1 /dev/stdout
  ln -s fd/2 /dev/stderr
  chmod 1777 /tmp /var/tmp
  sed -i -E 's|^root:.*|root:*:0:0:root:/root:/bin/bash|; /^(_rpc|statd):/d' /etc/passwd
  printf '%s:*:%s:65534::/run:/bin/false\n' _rpc 4996 statd 4997 >>/etc/passwd
}

network() {
  echo "$name" >/proc/sys/kernel/hostname
  echo "127.0.0.1 localhost $name" >/etc/hosts
  ip -batch - <<END
link set lo up
addr add $address/24 dev eth0
link set eth0 up
route add default via $gateway
END
}

daemons() {
  mkdir -p /run/{sshd,rpcbind} /var/lib/nfs/{sm,sm.bak,v4recovery,rpc_pipefs}
  chown -R statd /var/lib/nfs/sm*
  rpcbind
  rpc.statd
  # The default key exchange takes seconds on an emulated processor.
  cat >/guest/sshd_config <<END
HostKey /guest/host_key
AuthorizedKeysFile /etc/lab_authorized_keys
StrictModes no
KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org
Subsystem sftp internal-sftp
END
  /usr/sbin/sshd -f /guest/sshd_config
}

server() {
  local grace=90 options=rw,sync,no_subtree_check,insecure,crossmnt
  if [[ ! -e /srv/nfs ]]; then
    grace=10 # no client has anything to reclaim
    mkdir -p /srv/nfs/{old,new,squashed}
    chown nobody /srv/nfs/squashed
  fi
  cat >/etc/exports <<END
/srv/nfs/old *($options,no_root_squash)
/srv/nfs/new *($options,no_root_squash)
/srv/nfs/squashed *($options,root_squash)
END
  touch /var/lib/nfs/{etab,rmtab}
  modprobe nfsd
  mount -t nfsd nfsd /proc/fs/nfsd
  mount -t rpc_pipefs pipefs /var/lib/nfs/rpc_pipefs
  nfsdcld
  exportfs -ra
  rpc.mountd
  rpc.nfsd --grace-time $grace 4
}

client() { modprobe -a nfsv4 nfsv3; }

node() {
  client
  mount -t cgroup2 cgroup /sys/fs/cgroup
  mount --make-rshared /
  modprobe veth
  mkdir -p /guest/cni
  cat >/guest/cni/10-guest.conflist <<END
{"cniVersion": "0.4.0", "name": "guest", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >/guest/containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/lab/busybox:1"
  disable_apparmor = true
  cni = {bin_dir = "/usr/lib/cni", conf_dir = "/guest/cni"}
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."*"]
    endpoint = ["http://127.0.0.1:5000/cgi-bin/v2"]
END
  export GOGC=400 # trades memory for processor time
  start busybox httpd -f -p 127.0.0.1:5000 -h /guest/www
  start containerd -c /guest/containerd.toml
  until [[ -S /run/containerd/containerd.sock ]]; do sleep 1; done
  ctr --connect-timeout 5m -n k8s.io images import /guest/images.tar
  # shellcheck disable=SC2086
  start /guest/kubelet --config=/guest/kubelet.yaml --kubeconfig=/guest/kubeconfig --node-ip="$address" \
    --container-runtime-endpoint=unix:///run/containerd/containerd.sock --housekeeping-interval=1m $kubelet_flags
}

system
network
daemons
"$role"
sync
echo "guest is ready"
while :; do sleep 86400 & wait $!; done
