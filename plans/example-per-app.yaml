# The keys that only a config can set. An app goes by its name or by one of its claims.
# Try it:  migrate plan -f plans/example-cluster.yaml --config plans/example-per-app.yaml

# copy, adopt, repoint, auto; or skip (leave it alone) or empty (start with no data).
claim-routes:
  shop/data-db-0: empty  # this database is a cache

# Each waits until the one before it is migrated and Ready. Other apps do not wait.
order: [shop.db, shop.web]

# Shell commands, run on this machine around an app's stop. Either may run more than once.
hooks:
  shop/uploads:
    stop: kubectl -n operators scale deployment shop-operator --replicas 0
    start: kubectl -n operators scale deployment shop-operator --replicas 1

# Delete pods that have no controller, and create them again afterwards.
accept: [bare-pod]
