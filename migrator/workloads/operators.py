"""The kinds of the operators and platforms that have a recipe or are paused."""

from migrator.model.objects import Kind

DEPLOYMENT_CONFIG = Kind("apps.openshift.io", "DeploymentConfig")
POSTGRES_CLUSTER = Kind("postgresql.cnpg.io", "Cluster")
KAFKA = Kind("kafka.strimzi.io", "Kafka")
KAFKA_NODE_POOL = Kind("kafka.strimzi.io", "KafkaNodePool")
KAFKA_POD_SET = Kind("core.strimzi.io", "StrimziPodSet")
KAFKA_LABEL = "strimzi.io/cluster"
KAFKA_PAUSE = {"strimzi.io/pause-reconciliation": "true"}
ELASTIC_KINDS = (
    Kind("elasticsearch.k8s.elastic.co", "Elasticsearch"),
    Kind("logstash.k8s.elastic.co", "Logstash"),
)

SHOWN_BY_OWNERS = (DEPLOYMENT_CONFIG, POSTGRES_CLUSTER, KAFKA, KAFKA_POD_SET, *ELASTIC_KINDS)
"""Where one of these cannot be listed, the objects that it owns still give it away."""

NEEDED_TO_START = (KAFKA, *ELASTIC_KINDS)
"""Their pauses end with the start, not once the app is Ready. Only Strimzi fills a pod set again,
and only ECK tells Elasticsearch's nodes each other's new addresses."""

PAUSE_SHOWN_BY = {KAFKA: "ReconciliationPaused"}
"""The condition from which on a pause holds. Until then, the operator finishes what it began."""
