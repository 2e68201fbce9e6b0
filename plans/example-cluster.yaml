# A made-up cluster on the legacy provisioner, as `kubectl get -o yaml` lists it, trimmed.
# Plan it with no cluster at hand:  migrate plan -f plans/example-cluster.yaml
apiVersion: v1
kind: List
items:
# The legacy install. With archiveOnDelete "false", deleting a claim destroys its data.
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: managed-nfs-storage, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000001}
  provisioner: fuseim.pri/ifs
  parameters: {archiveOnDelete: "false"}
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: nfs-client-provisioner, namespace: default, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000002}
  spec:
    replicas: 1
    selector: {matchLabels: {app: nfs-client-provisioner}}
    template:
      metadata: {labels: {app: nfs-client-provisioner}}
      spec:
        containers:
        - name: nfs-client-provisioner
          image: quay.io/external_storage/nfs-client-provisioner:latest
          env:
          - {name: PROVISIONER_NAME, value: fuseim.pri/ifs}
          - {name: NFS_SERVER, value: nfs.example.com}
          - {name: NFS_PATH, value: /exports/k8s}
          volumeMounts: [{name: root, mountPath: /persistentvolumes}]
        volumes: [{name: root, nfs: {server: nfs.example.com, path: /exports/k8s}}]
  status: {replicas: 1, readyReplicas: 1}

# A Deployment whose two pods share one volume.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000010}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - {name: web, image: "nginx:1.27", volumeMounts: [{name: uploads, mountPath: /uploads}]}
        volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
  status: {replicas: 2, readyReplicas: 2}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f8b6-k2x4q
    namespace: shop
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000014
    labels: {app: web}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f8b6, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000013, controller: true}
  spec:
    nodeName: node-1
    containers:
    - {name: web, image: "nginx:1.27", volumeMounts: [{name: uploads, mountPath: /uploads}]}
    volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f8b6-p9m7z
    namespace: shop
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000015
    labels: {app: web}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f8b6, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000013, controller: true}
  spec:
    nodeName: node-1
    containers:
    - {name: web, image: "nginx:1.27", volumeMounts: [{name: uploads, mountPath: /uploads}]}
    volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: uploads, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000011}
  spec:
    accessModes: [ReadWriteMany]
    resources: {requests: {storage: 20Gi}}
    storageClassName: managed-nfs-storage
    volumeName: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000011
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000011
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000012
    annotations: {pv.kubernetes.io/provisioned-by: fuseim.pri/ifs}
  spec:
    accessModes: [ReadWriteMany]
    capacity: {storage: 20Gi}
    claimRef: {name: uploads, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000011}
    nfs:
      server: nfs.example.com
      path: /exports/k8s/shop-uploads-pvc-6f1c2a4e-0b7d-4c55-9a13-000000000011
    persistentVolumeReclaimPolicy: Delete
    storageClassName: managed-nfs-storage
  status: {phase: Bound}

# A StatefulSet, and the volume made from its claim template.
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000020}
  spec:
    replicas: 1
    serviceName: db
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec:
        containers:
        - {name: db, image: "redis:7", volumeMounts: [{name: data, mountPath: /data}]}
    volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
        storageClassName: managed-nfs-storage
  status: {replicas: 1, readyReplicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: shop
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000023
    labels: {app: db}
    ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000020, controller: true}
  spec:
    nodeName: node-1
    containers:
    - {name: db, image: "redis:7", volumeMounts: [{name: data, mountPath: /data}]}
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-0, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000021}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 5Gi}}
    storageClassName: managed-nfs-storage
    volumeName: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000021
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: pvc-6f1c2a4e-0b7d-4c55-9a13-000000000021
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000022
    annotations: {pv.kubernetes.io/provisioned-by: fuseim.pri/ifs}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 5Gi}
    claimRef: {name: data-db-0, namespace: shop, uid: 6f1c2a4e-0b7d-4c55-9a13-000000000021}
    nfs:
      server: nfs.example.com
      path: /exports/k8s/shop-data-db-0-pvc-6f1c2a4e-0b7d-4c55-9a13-000000000021
    persistentVolumeReclaimPolicy: Delete
    storageClassName: managed-nfs-storage
  status: {phase: Bound}

# A claim made after the upgrade to Kubernetes 1.20, which the legacy provisioner cannot serve.
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: reports
    namespace: shop
    uid: 6f1c2a4e-0b7d-4c55-9a13-000000000030
    annotations: {volume.beta.kubernetes.io/storage-provisioner: fuseim.pri/ifs}
  spec:
    accessModes: [ReadWriteMany]
    resources: {requests: {storage: 1Gi}}
    storageClassName: managed-nfs-storage
  status: {phase: Pending}
