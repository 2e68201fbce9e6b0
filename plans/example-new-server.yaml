# Copy one namespace to another server. The old folders stay, to go back to.
# Try it:  migrate plan -f plans/example-cluster.yaml --config plans/example-new-server.yaml

namespace: [shop]

nfs-server: nas.example.com
nfs-path: /k8s
mount-option: [vers=4.1, hard]

# Logins for the old and the new server. Without root, files keep their owners only through sudo.
ssh: admin@nfs.example.com
dest-ssh: admin@nas.example.com
sudo: true

# The new server exports /volume1/k8s as /k8s.
path-map: nas.example.com:/k8s=/volume1/k8s

# Leave some bandwidth for the running apps.
bwlimit: 50M
