# A plan made by `migrate plan`. Read it freely; to change it, change the options or the
# cluster and run `migrate plan` again (with --refresh once the run has started).
format: 1
id: f8a152
created: '2026-12-31T05:56:34Z'
cluster: {}
options:
  dest-class: nfs-new
installs:
- name: nfs-subdir-452e46a8
  namespace: nfs-provisioner
  provisioner: k8s-sigs.io/nfs-subdir-452e46a8
  server: nfs.example.com
  path: /exports/k8s
classes:
- source: managed-nfs-storage
  source_uid: null
  source_provisioner: fuseim.pri/ifs
  name: nfs-new
  install: nfs-subdir-452e46a8
  deletion: delete
  manifest:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: nfs-new
    provisioner: k8s-sigs.io/nfs-subdir-452e46a8
    parameters:
      archiveOnDelete: 'false'
    reclaimPolicy: Delete
    volumeBindingMode: Immediate
apps:
- name: shop.db
  claims:
  - shop/data-db-0
  workloads:
  - StatefulSet/shop/db
  workload_uids:
    StatefulSet/shop/db: 6f1c2a4e-0b7d-4c55-9a13-000000000020
  namespaces:
  - shop
  recreates:
  - StatefulSet/shop/db
  estimate:
    restart_seconds: 2.0
- name: shop.web
  claims:
  - shop/uploads
  workloads:
  - Deployment/shop/web
  workload_uids:
    Deployment/shop/web: 6f1c2a4e-0b7d-4c55-9a13-000000000010
  namespaces:
  - shop
  estimate:
    restart_seconds: 2.0
volumes:
- pv: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000021
  pv_uid: 6f1c2a4e-0b7d-4c55-9a13-000000000022
  claim: shop/data-db-0
  claim_uid: 6f1c2a4e-0b7d-4c55-9a13-000000000021
  source: nfs.example.com:/exports/k8s/shop-data-db-0-pvc-6f1c2a4e-0b7d-4c55-9a13-000000000021
  export: /exports/k8s
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.db
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 5Gi
  dest_class: nfs-new
  install: nfs-subdir-452e46a8
  deletion: delete
- pv: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000011
  pv_uid: 6f1c2a4e-0b7d-4c55-9a13-000000000012
  claim: shop/uploads
  claim_uid: 6f1c2a4e-0b7d-4c55-9a13-000000000011
  source: nfs.example.com:/exports/k8s/shop-uploads-pvc-6f1c2a4e-0b7d-4c55-9a13-000000000011
  export: /exports/k8s
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.web
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 20Gi
  dest_class: nfs-new
  install: nfs-subdir-452e46a8
  deletion: delete
legacy:
- ref:
  - - apps
    - Deployment
  - default
  - nfs-client-provisioner
  uid: 6f1c2a4e-0b7d-4c55-9a13-000000000002
  provisioner: fuseim.pri/ifs
findings:
- code: edit-class-name
  severity: warning
  object: StatefulSet/shop/db
  message: spec.volumeClaimTemplates[0].spec.storageClassName changes from 'managed-nfs-storage' to 'nfs-new'. The next upgrade or apply fails until its source agrees.
  fix: After the cutover, make the same change in its manifest.
  app: shop.db
- code: volume-pinned
  severity: warning
  object: PersistentVolumeClaim/shop/uploads
  message: It was applied with spec.volumeName, which will name the old PV, so applying that manifest again will fail.
  fix: Drop volumeName from the manifest, and run `kubectl apply set-last-applied -f` on it.
  app: shop.web
- code: edit-class-name
  severity: warning
  object: PersistentVolumeClaim/shop/uploads
  message: metadata.annotations[volume.beta.kubernetes.io/storage-class] changes from 'managed-nfs-storage' to 'nfs-new'. The next upgrade or apply fails until its source agrees.
  fix: After the cutover, make the same change in its manifest.
  app: shop.web
- code: class-left
  severity: warning
  object: StorageClass/managed-nfs-storage
  message: It stays with fuseim.pri/ifs, default flag included; nfs-new is new. 1 Pending claim (shop/reports) will not bind.
  fix: Point new claims at nfs-new, or drop --dest-class to hand this class over.
- code: edit-class-name
  severity: warning
  object: PersistentVolumeClaim/shop/reports
  message: spec.storageClassName is 'managed-nfs-storage', which stays broken. This plan leaves it so.
  fix: Change it to 'nfs-new' in its manifest. The field is fixed, so the object must be made again.
- code: auto-would-spare
  severity: info
  object: --route copy
  message: '2 volumes could take the route repoint: no copy.'
  fix: Plan with --route auto, unless you want an untouched old copy to go back to.
