# Two replicas, on ports 8080 and 8081, that share Valkey. docs/deploying.md explains the settings.
x-replica: &replica
  build: {context: .., dockerfile: deploy/Dockerfile}
  command: [--policy, banking, --shadow, --log, /data/verdicts.jsonl, --on-escalate, "${ESCALATE_URL:-}"]
  environment:
    HEEDFUL_KEY: ${HEEDFUL_KEY:?set it}
    HEEDFUL_CALL_KEY: ${HEEDFUL_CALL_KEY:-}
    HEEDFUL_WEBHOOK_SECRET: ${HEEDFUL_WEBHOOK_SECRET:-}
    HEEDFUL_STATE: redis://valkey:6379
  volumes: [log:/data]
  depends_on: [valkey]
  restart: unless-stopped
  stop_grace_period: 90s  # longer than --drain-seconds

services:
  one:
    <<: *replica
    ports: ["127.0.0.1:8080:8080"]
  two:
    <<: *replica
    ports: ["127.0.0.1:8081:8080"]
  valkey:
    image: valkey/valkey:8
    # It must neither forget a hold when it restarts, nor evict one.
    command: [valkey-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: [state:/data]
    restart: unless-stopped

volumes:
  log:
  state:
