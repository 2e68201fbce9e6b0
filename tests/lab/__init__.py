"""A throw-away Kubernetes cluster with two file servers, in private namespaces. See docs/lab.md."""
