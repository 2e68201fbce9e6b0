# The control plane, the container runtime and the kubelet. Sourced by boot.sh.
# shellcheck shell=bash disable=SC2086,SC2154

IFS=. read -r _ minor _ <<<"$version"

api() { curl -sf -m 5 --cacert pki/tls.crt -H "Authorization: Bearer $(<pki/token)" "https://127.0.0.1$1"; }

credentials() {
  local token
  token=$(openssl rand -hex 16)
  openssl genrsa -out pki/sa.key 2048
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout pki/tls.key -out pki/tls.crt \
    -days 30 -subj /CN=lab -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:$API_IP"
  install -m 600 /dev/stdin pki/token <<<"$token"
  install -m 600 /dev/stdin pki/tokens.csv <<<"$token,admin,admin,system:masters"
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: "https://127.0.0.1:443", certificate-authority: "$PWD/pki/tls.crt"}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
END
}

# Starts the API server again whenever it ends, but not while the file apiserver.hold exists.
# With etcd 3.4 the watch cache fails watches that name no resourceVersion, so it is off.
keep_api_server_running() {
  # A second cluster's API server listens on the same port of its own address.
  ((minor < 20)) || LAB_API_FLAGS+=" --permit-port-sharing"
  while :; do
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --watch-cache=false --allow-privileged \
      --secure-port=443 --advertise-address=$NODE_IP --service-cluster-ip-range=$SERVICE_RANGE \
      --tls-cert-file=pki/tls.crt --tls-private-key-file=pki/tls.key \
      --token-auth-file=pki/tokens.csv --authorization-mode=RBAC \
      --service-account-key-file=pki/sa.key --service-account-signing-key-file=pki/sa.key \
      --service-account-issuer=https://$API_IP --kubelet-preferred-address-types=InternalIP $LAB_API_FLAGS &
    echo $! >apiserver.pid
    wait $! || true
    while sleep 0.1 && [[ -e apiserver.hold ]]; do :; done
  done
}

api_server() {
  credentials
  # The limits let a reset delete every event in one transaction.
  start etcd etcd --data-dir /var/lib/etcd --heartbeat-interval 20 --election-timeout 200 \
    --max-txn-ops 1000000 --max-request-bytes 10000000
  start apiserver keep_api_server_running
}

controllers() {
  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0) retry=()
  start controllers kube-controller-manager "${common[@]}" --root-ca-file=pki/tls.crt \
    --service-account-private-key-file=pki/sa.key $LAB_CONTROLLER_FLAGS
  # The scheduler can miss that a waiting pod's claim has bound. Since 1.24 it looks again only
  # after five minutes, where it used to after one.
  ((minor < 24)) || retry=(--pod-max-in-unschedulable-pods-duration=5s)
  start scheduler kube-scheduler "${common[@]}" "${retry[@]}"
}

container_runtime() {
  # --rootless makes runc carry on without cgroups.
  printf '#!/bin/sh\nexec /usr/sbin/runc --rootless=true "$@"\n' | install /dev/stdin /usr/sbin/lab-runc
  install -D "$here/registry.cgi" www/cgi-bin/v2
  start registry busybox httpd -f -p 127.0.0.1:5000 -h www
  cat >cni/10-lab.conflist <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "$POD_RANGE", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/lab/busybox:1"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni"}
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."*"]
    endpoint = ["http://127.0.0.1:5000/cgi-bin/v2"]
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = {BinaryName = "/usr/sbin/lab-runc"}
END
  start containerd containerd -c containerd.toml
  await containerd ctr version
  touch runtime-ready
}

node() {
  local flags=()
  ((minor < 22)) || flags+=(--feature-gates=KubeletInUserNamespace=true)
  ((minor > 23)) || flags+=(--container-runtime=remote)
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 250
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: "0%", nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
registryPullQPS: 0
clusterDNS: [127.0.0.1]
END
  start kubelet kubelet --config=kubelet.yaml --kubeconfig="$KUBECONFIG" --node-ip=$NODE_IP \
    --container-runtime-endpoint=unix:///run/containerd/containerd.sock "${flags[@]}"
}

node_ready() {
  api /api/v1/nodes/lab |
    jq -en 'input | (.spec.taints | not) and any(.status.conditions[]; .type == "Ready" and .status == "True")'
}
