# A broker and the three kinds of worker. docs/deployment.md says how to start and scale it.

x-perilune: &perilune
  image: ${PERILUNE_IMAGE:-perilune}
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *perilune
  init: true
  restart: unless-stopped
  # Compose stops a service before those that it depends on. A worker hands its shards over within 8 s.
  depends_on: [nats]
  stop_grace_period: 15s
  healthcheck:
    test: [CMD, python, -S, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/health')"]
    interval: 10s
    timeout: 10s
    start_period: 60s

x-connection: &connection
  PERILUNE_NATS: nats://nats:4222
  PERILUNE_WORLD: ${PERILUNE_WORLD:-default}

services:
  nats:
    image: ${NATS_IMAGE:-nats:alpine}
    command: [--config, /etc/nats/deploy/broker.conf]
    restart: unless-stopped
    ports: ["${NATS_ADDRESS:-127.0.0.1}:${NATS_PORT:-4222}:4222"]
    volumes:
      # The folder, because a file that is mounted alone keeps its old contents when an editor saves it.
      - ./:/etc/nats/deploy:ro
      - store:/data
    # The server reads a variable as configuration, so without the inner quotes 12k would be a number.
    environment:
      SCHEDULER_PASSWORD: "'${SCHEDULER_PASSWORD:?see docs/deployment.md}'"
      PHYSICS_PASSWORD: "'${PHYSICS_PASSWORD:?see docs/deployment.md}'"
      AUTOMATION_PASSWORD: "'${AUTOMATION_PASSWORD:?see docs/deployment.md}'"
      OPERATOR_PASSWORD: "'${OPERATOR_PASSWORD:?see docs/deployment.md}'"
      PLAYER_PASSWORD: "'${PLAYER_PASSWORD:?see docs/deployment.md}'"
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  scheduler:
    <<: *worker
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}
    command: [worker, scheduler, --metrics, "0.0.0.0:9464"]
    # It stops first, as its last checkpoint needs all the others. That may take 7 s, and 30 s for each million ships.
    depends_on: [nats, physics, automation]
    stop_grace_period: ${SCHEDULER_GRACE:-2m}
    environment:
      <<: *connection
      PERILUNE_EVENT_RETENTION: ${PERILUNE_EVENT_RETENTION:-256MiB}
      PERILUNE_USER: scheduler
      PERILUNE_PASSWORD: ${SCHEDULER_PASSWORD:?see docs/deployment.md}

  physics:
    <<: *worker
    command: [worker, physics, --metrics, "0.0.0.0:9464"]
    environment:
      <<: *connection
      PERILUNE_USER: physics
      PERILUNE_PASSWORD: ${PHYSICS_PASSWORD:?see docs/deployment.md}

  automation:
    <<: *worker
    command: [worker, automation, --metrics, "0.0.0.0:9464"]
    environment:
      <<: *connection
      PERILUNE_USER: automation
      PERILUNE_PASSWORD: ${AUTOMATION_PASSWORD:?see docs/deployment.md}

  # Any command, as the operator: docker compose run --rm perilune status
  perilune:
    <<: *perilune
    profiles: [tools]
    environment:
      <<: *connection
      PERILUNE_USER: operator
      PERILUNE_PASSWORD: ${OPERATOR_PASSWORD:?see docs/deployment.md}

volumes:
  store:
