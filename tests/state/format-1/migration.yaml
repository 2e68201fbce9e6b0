# A plan made by `migrate plan`. Read it freely; to change it, change the options or the
# cluster and run `migrate plan` again (with --refresh once the run has started).
format: 1
id: 797da9
created: '2026-12-25T20:34:43Z'
cluster:
  uid: af58b44e-ac72-42a7-b7d6-97aa07c9b7c6
  server: https://127.0.0.1:443
  context: lab
  version: v1.34.3
options:
  nfs-path: /srv/nfs/new
installs:
- name: nfs-subdir-7d7483da
  namespace: nfs-provisioner
  provisioner: k8s-sigs.io/nfs-subdir-7d7483da
  server: 127.0.0.1
  path: /srv/nfs/new
classes:
- source: managed-nfs-storage
  source_uid: b60158fc-f61d-43a8-b86d-637b12bef5c5
  source_provisioner: fuseim.pri/ifs
  name: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  manifest:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: managed-nfs-storage
    provisioner: k8s-sigs.io/nfs-subdir-7d7483da
    parameters:
      archiveOnDelete: 'false'
    reclaimPolicy: Delete
    volumeBindingMode: Immediate
apps:
- name: shop.archive
  claims:
  - shop/archive
  workloads: []
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 0.8
- name: shop.web
  claims:
  - shop/web
  workloads:
  - CronJob/shop/report
  - Deployment/shop/web
  workload_uids:
    Deployment/shop/web: e662c115-ae59-4d49-b014-461413532870
    CronJob/shop/report: 6f54ac8f-602c-412b-aaed-f88bb10d9ae9
  namespaces:
  - shop
  pauses:
  - CronJob/shop/report
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.8
    restart_seconds: 2.0
volumes:
- pv: pvc-2ff5b141-087d-4b00-a65c-4c0d830894fb
  pv_uid: f78067d7-2958-4977-a860-e82121683605
  claim: shop/archive
  claim_uid: 2ff5b141-087d-4b00-a65c-4c0d830894fb
  source: 127.0.0.1:/srv/nfs/old/shop-archive-pvc-2ff5b141-087d-4b00-a65c-4c0d830894fb
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.archive
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1
  files: 1
- pv: pvc-edc7373a-8f8e-40dd-8f1f-06b2f34ff85c
  pv_uid: 358ef413-fd1c-4dfa-b9ea-9355c5846897
  claim: shop/web
  claim_uid: edc7373a-8f8e-40dd-8f1f-06b2f34ff85c
  source: 127.0.0.1:/srv/nfs/old/shop-web-pvc-edc7373a-8f8e-40dd-8f1f-06b2f34ff85c
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.web
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 813
  files: 4
legacy:
- ref:
  - - apps
    - Deployment
  - default
  - nfs-client-provisioner
  uid: 829f51e6-a82a-4aba-b9f1-4eedd1defefa
  provisioner: fuseim.pri/ifs
findings:
- code: class-handover
  severity: info
  object: StorageClass/managed-nfs-storage
  message: It goes to k8s-sigs.io/nfs-subdir-7d7483da for the whole cluster, whatever the selection.
  fix: 'Nothing to do: bound claims are not affected.'
