# A plan made by `migrate plan`. To change it, give other options to `migrate plan --refresh`, or
# edit `options:` below and then run that. Any other edit is refused.
format: 2
id: 1c51b4
created: '2026-12-30T10:33:07Z'
cluster:
  uid: 667581ac-48d5-4fa7-9803-164f20b9d890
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
  source_uid: 4e30fad3-e78b-45f2-9e5f-62e927855793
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
- name: shop.discarded
  claims:
  - shop/discarded
  workloads:
  - Deployment/shop/discarded
  workload_uids:
    Deployment/shop/discarded: 8eaeeb69-f3f5-43d4-8761-f5bf151258e8
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.0
    restart_seconds: 1.7
- name: shop.late
  claims:
  - shop/late
  workloads:
  - Deployment/shop/late
  workload_uids:
    Deployment/shop/late: 239482e1-0e2d-435b-8691-64dbb3f449f2
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.0
    restart_seconds: 1.7
- name: shop.moved
  claims:
  - shop/moved
  workloads:
  - Deployment/shop/moved
  workload_uids:
    Deployment/shop/moved: 24e57d60-943a-4ee3-b4d3-70768e5a429b
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.0
    restart_seconds: 1.7
- name: shop.swapping
  claims:
  - shop/swapping
  workloads:
  - Deployment/shop/swapping
  workload_uids:
    Deployment/shop/swapping: ea66bff8-a03c-45a8-9fd4-fe38bf690b17
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.0
    restart_seconds: 1.7
- name: shop.synced
  claims:
  - shop/synced
  workloads:
  - Deployment/shop/synced
  workload_uids:
    Deployment/shop/synced: b67f294d-44ec-49b6-abb0-51a4c011535a
  namespaces:
  - shop
  estimate:
    copy_seconds: 0.6
    downtime_seconds: 2.0
    restart_seconds: 1.7
volumes:
- pv: pvc-8ae0f305-bcc8-49ed-ac13-ed2064108ddc
  pv_uid: 028257e8-9033-4316-afbc-39894dae1065
  claim: shop/discarded
  claim_uid: 8ae0f305-bcc8-49ed-ac13-ed2064108ddc
  source: 127.0.0.1:/srv/nfs/old/shop-discarded-pvc-8ae0f305-bcc8-49ed-ac13-ed2064108ddc
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.discarded
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1660
  files: 4
  last_pass: watched
- pv: pvc-85e81053-c8ee-4a3b-bbcf-d47cfc9c27cb
  pv_uid: eeae6943-21c4-4e88-bec5-a62b13f190dd
  claim: shop/late
  claim_uid: 85e81053-c8ee-4a3b-bbcf-d47cfc9c27cb
  source: 127.0.0.1:/srv/nfs/old/shop-late-pvc-85e81053-c8ee-4a3b-bbcf-d47cfc9c27cb
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.late
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1611
  files: 4
  last_pass: watched
- pv: pvc-22591006-6819-4163-8f66-4b0c894bb41e
  pv_uid: db3e3d36-0bc4-4256-bf8a-f7e2751b5ca8
  claim: shop/moved
  claim_uid: 22591006-6819-4163-8f66-4b0c894bb41e
  source: 127.0.0.1:/srv/nfs/old/shop-moved-pvc-22591006-6819-4163-8f66-4b0c894bb41e
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.moved
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1731
  files: 4
  last_pass: watched
- pv: pvc-dae2fc0c-c783-480b-b695-27701998691d
  pv_uid: dd72fd06-5dcf-49e4-b3a2-0f134a1f74e2
  claim: shop/swapping
  claim_uid: dae2fc0c-c783-480b-b695-27701998691d
  source: 127.0.0.1:/srv/nfs/old/shop-swapping-pvc-dae2fc0c-c783-480b-b695-27701998691d
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.swapping
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1533
  files: 4
  last_pass: watched
- pv: pvc-b066a068-28ee-4f95-8109-1462b5d9fd3d
  pv_uid: 4cc29e9f-75ea-4ca5-a5d5-78a315d01cc4
  claim: shop/synced
  claim_uid: b066a068-28ee-4f95-8109-1462b5d9fd3d
  source: 127.0.0.1:/srv/nfs/old/shop-synced-pvc-b066a068-28ee-4f95-8109-1462b5d9fd3d
  export: /srv/nfs/old
  route: copy
  reason: copied to a new folder; the old one stays to go back to
  app: shop.synced
  storage_class: managed-nfs-storage
  provisioner: fuseim.pri/ifs
  reclaim_policy: Delete
  retain: true
  capacity: 1Gi
  dest_class: managed-nfs-storage
  install: nfs-subdir-7d7483da
  deletion: delete
  bytes: 1635
  files: 4
  last_pass: watched
legacy:
- ref:
  - - apps
    - Deployment
  - default
  - nfs-client-provisioner
  uid: fcd9e0d0-19bf-4a13-b5ed-7d83257f5da1
  provisioner: fuseim.pri/ifs
left_behind:
- server: 127.0.0.1
  things: []
findings:
- code: class-handover
  severity: info
  object: StorageClass/managed-nfs-storage
  message: It goes to k8s-sigs.io/nfs-subdir-7d7483da for the whole cluster, whatever the selection.
  fix: 'Nothing to do: bound claims are not affected.'
checksums:
  options: sha256:ce66cd6d913ff73a974862a2e59998dc
  result: sha256:2c391025a77c1c6968159f233c30da55
