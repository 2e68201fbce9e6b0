storageClass: managed-nfs-storage
tier: one
replicas: 1
