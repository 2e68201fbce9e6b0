apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: managed-nfs-storage}
provisioner: fuseim.pri/ifs
parameters: {archiveOnDelete: "true"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nfs-client-provisioner}
spec:
  replicas: 0
  selector: {matchLabels: {app: nfs-client-provisioner}}
  template:
    metadata: {labels: {app: nfs-client-provisioner}}
    spec:
      containers:
      - name: provisioner
        image: quay.io/external_storage/nfs-client-provisioner:latest
        env:
        - {name: PROVISIONER_NAME, value: fuseim.pri/ifs}
        - {name: NFS_SERVER, value: 127.0.0.1}
        - {name: NFS_PATH, value: /srv/nfs/old}
