#!/bin/bash
# second-cluster.sh VERSION FOLDER: runs another real cluster, with a node, until it is killed.
# It is started in a mount namespace of its own, and shares the lab's network and file servers.
set -euo pipefail
version=$1 API_IP=198.18.0.1
export PATH=$LAB_HOME/kubernetes-$version/bin:$PATH KUBECONFIG=$2/kubeconfig GOGC=400
IFS=. read -r _ minor _ <<<"$version"
cd "$2"

start() { local name=$1; shift; "$@" >"$LAB_DIR/log/new-$name.log" 2>&1 & }

# As in the first cluster, the API server owns the address of the `kubernetes` Service.
keep_api_server_running() {
  while :; do
    kube-apiserver --etcd-servers=http://127.0.0.1:2479 --watch-cache=false --allow-privileged \
      --bind-address=$API_IP --secure-port=443 --permit-port-sharing --advertise-address=$API_IP \
      --service-cluster-ip-range=198.18.0.0/24 --endpoint-reconciler-type=none \
      --tls-cert-file=pki/tls.crt --tls-private-key-file=pki/tls.key \
      --token-auth-file=pki/tokens.csv --authorization-mode=RBAC \
      --service-account-key-file=pki/sa.key --service-account-signing-key-file=pki/sa.key \
      --service-account-issuer=https://$API_IP --kubelet-preferred-address-types=InternalIP &
    echo $! >apiserver.pid
    wait $! || true
    while sleep 0.1 && [[ -e apiserver.hold ]]; do :; done
  done
}

mount --make-rshared /
mkdir -p /var/log/pods /var/log/containers /run/netns etcd
for folder in /run/containerd /run/netns /var/lib/kubelet /var/log/pods /var/log/containers etcd; do
  mount -t tmpfs tmpfs "$folder"
done
ip addr replace $API_IP/32 dev lo
start etcd etcd --data-dir etcd/data --heartbeat-interval 20 --election-timeout 200 \
  --listen-client-urls http://127.0.0.1:2479 --advertise-client-urls http://127.0.0.1:2479 \
  --listen-peer-urls http://127.0.0.1:2480
start apiserver keep_api_server_running

sed "s|^root = .*|root = \"$PWD/containerd\"|" "$LAB_DIR/containerd.toml" >containerd.toml
start containerd containerd -c containerd.toml
until ctr version >/dev/null 2>&1; do sleep 0.1; done
ctr -n k8s.io images import images.tar >/dev/null

until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.2; done
common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0) retry=() flags=()
((minor < 24)) || retry=(--pod-max-in-unschedulable-pods-duration=5s)
((minor < 22)) || flags+=(--feature-gates=KubeletInUserNamespace=true)
((minor > 23)) || { flags+=(--container-runtime=remote) && common+=(--port=0); }
start controllers kube-controller-manager "${common[@]}" --root-ca-file=pki/tls.crt \
  --service-account-private-key-file=pki/sa.key
start scheduler kube-scheduler "${common[@]}" "${retry[@]}"
{ cat "$LAB_DIR/kubelet.yaml" && printf '%s\n' "port: 10270" "healthzPort: 0"; } >kubelet.yaml
start kubelet kubelet --config=kubelet.yaml --kubeconfig="$KUBECONFIG" --hostname-override=new \
  --node-ip=192.0.2.1 --container-runtime-endpoint=unix:///run/containerd/containerd.sock "${flags[@]}"
wait
