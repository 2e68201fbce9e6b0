#!/bin/bash
# Runs a second real node, `second`, until it is killed. Started in a mount namespace of its own.
set -euo pipefail
images=$1 files=$(mktemp -d "$LAB_DIR/second.XXXXXX")
mount --make-rshared /
mkdir -p /var/log/pods /var/log/containers /run/netns
for folder in /run/containerd /run/netns /var/lib/kubelet /var/log/pods /var/log/containers; do
  mount -t tmpfs tmpfs "$folder"
done
cd "$files"
sed "s|^root = .*|root = \"$files/containerd\"|" "$LAB_DIR/containerd.toml" >containerd.toml
containerd -c containerd.toml >"$LAB_DIR/log/second-containerd.log" 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 0.1; done
ctr -n k8s.io images import "$images"

version=$(<"$LAB_DIR/version")
{ cat "$LAB_DIR/kubelet.yaml" && echo "port: 10260" && echo "healthzPort: 0"; } >kubelet.yaml
exec "$LAB_HOME/kubernetes-$version/bin/kubelet" --config=kubelet.yaml --kubeconfig="$KUBECONFIG" \
  --hostname-override=second --node-ip=192.0.2.1 --feature-gates=KubeletInUserNamespace=true \
  --container-runtime-endpoint=unix:///run/containerd/containerd.sock >"$LAB_DIR/log/second-kubelet.log" 2>&1
