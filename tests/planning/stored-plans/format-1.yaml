# A plan made by `migrate plan`. Read it freely; to change it, change the options or the
# cluster and run `migrate plan` again (with --refresh once the run has started).
format: 1
id: 98e281
created: '2026-12-30T11:01:18Z'
cluster: {}
options:
  nfs-path: /exports/new
installs:
- name: nfs-subdir-8c14ef66
  namespace: nfs-provisioner
  provisioner: k8s-sigs.io/nfs-subdir-8c14ef66
  server: nfs.example.com
  path: /exports/new
classes:
- source: managed-nfs-storage
  source_uid: uid-1
  source_provisioner: fuseim.pri/ifs
  name: managed-nfs-storage
  install: nfs-subdir-8c14ef66
  deletion: archive
  manifest:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: managed-nfs-storage
    provisioner: k8s-sigs.io/nfs-subdir-8c14ef66
    parameters:
      archiveOnDelete: 'true'
apps:
- name: shop.db
  claims:
  - shop/data-db-0
  - shop/data-db-1
  - shop/data-db-2
  workloads:
  - StatefulSet/shop/db
  workload_uids:
    StatefulSet/shop/db: uid-9
  namespaces:
  - shop
volumes:
- pv: pvc-uid-2
  pv_uid: uid-3
  claim: shop/data-db-0
  claim_uid: uid-2
  source: nfs.example.com:/exports/k8s/shop-data-db-0-pvc-uid-2
  export: /exports/k8s
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.db
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-8c14ef66
- pv: pvc-uid-4
  pv_uid: uid-5
  claim: shop/data-db-1
  claim_uid: uid-4
  source: nfs.example.com:/exports/k8s/shop-data-db-1-pvc-uid-4
  export: /exports/k8s
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.db
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-8c14ef66
- pv: pvc-uid-6
  pv_uid: uid-7
  claim: shop/data-db-2
  claim_uid: uid-6
  source: nfs.example.com:/exports/k8s/shop-data-db-2-pvc-uid-6
  export: /exports/k8s
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.db
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-8c14ef66
legacy:
- ref:
  - - apps
    - Deployment
  - infra
  - provisioner-0
  uid: uid-0
  provisioner: fuseim.pri/ifs
findings:
- code: dump-incomplete
  severity: warning
  object: the dump
  message: It holds no Pod, so the plan may miss something.
  fix: Make it with `kubectl get pv,pvc,sc,nodes,ns,pods,deploy,rs,rc,sts,ds,jobs,cronjobs,hpa -A -o json`.
- code: class-handover
  severity: info
  object: StorageClass/managed-nfs-storage
  message: It goes to k8s-sigs.io/nfs-subdir-8c14ef66 for the whole cluster, whatever the selection.
  fix: 'Nothing to do: bound claims are not affected.'
