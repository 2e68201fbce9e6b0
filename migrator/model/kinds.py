"""The built-in kinds that migrate reads or writes."""

from migrator.model.objects import Kind

CONFIG_MAP = Kind("", "ConfigMap")
EVENT = Kind("", "Event")
NAMESPACE = Kind("", "Namespace")
NODE = Kind("", "Node")
POD = Kind("", "Pod")
PV = Kind("", "PersistentVolume")
PVC = Kind("", "PersistentVolumeClaim")
QUOTA = Kind("", "ResourceQuota")
REPLICATION_CONTROLLER = Kind("", "ReplicationController")
SECRET = Kind("", "Secret")
SERVICE_ACCOUNT = Kind("", "ServiceAccount")

DAEMON_SET = Kind("apps", "DaemonSet")
DEPLOYMENT = Kind("apps", "Deployment")
REPLICA_SET = Kind("apps", "ReplicaSet")
STATEFUL_SET = Kind("apps", "StatefulSet")

CRON_JOB = Kind("batch", "CronJob")
JOB = Kind("batch", "Job")

ACCESS_REVIEW = Kind("authorization.k8s.io", "SelfSubjectAccessReview")
OTHERS_ACCESS_REVIEW = Kind("authorization.k8s.io", "SubjectAccessReview")
BUDGET = Kind("policy", "PodDisruptionBudget")
CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
CSI_DRIVER = Kind("storage.k8s.io", "CSIDriver")
HPA = Kind("autoscaling", "HorizontalPodAutoscaler")
LEASE = Kind("coordination.k8s.io", "Lease")
STORAGE_CLASS = Kind("storage.k8s.io", "StorageClass")
