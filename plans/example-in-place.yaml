# Keep the server and the export, and spare every restart that can be spared.
# Try it:  migrate plan -f plans/example-cluster.yaml --config plans/example-in-place.yaml
# The keys are the long options of `migrate plan`. A flag beats MIGRATE_* beats this file.

# Volumes directly under the export are given to the new provisioner as they are.
route: auto

# Only this class. Leave it out to take every legacy volume in the cluster.
source-class: managed-nfs-storage

install-namespace: nfs-provisioner
