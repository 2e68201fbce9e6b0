storageClass:
  create: true
