"""Facts and manifests of the legacy provisioner and its successors."""
