# Turns the broker of compose.yaml into a cluster of three. docs/deployment.md says how to start it.

x-broker: &broker
  command: [--config, /etc/nats/deploy/cluster.conf]

x-cluster: &cluster
  CLUSTER_PASSWORD: "'${CLUSTER_PASSWORD:?see docs/deployment.md}'"
  CLUSTER_ROUTES: >-
    ['nats://route:${CLUSTER_PASSWORD}@nats:6222',
    'nats://route:${CLUSTER_PASSWORD}@nats-2:6222',
    'nats://route:${CLUSTER_PASSWORD}@nats-3:6222']

# What compose.yaml gives the first broker, for the other two.
x-peer: &peer
  <<: *broker
  image: ${NATS_IMAGE:-nats:alpine}
  restart: unless-stopped
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s

x-users: &users
  SCHEDULER_PASSWORD: "'${SCHEDULER_PASSWORD}'"
  PHYSICS_PASSWORD: "'${PHYSICS_PASSWORD}'"
  AUTOMATION_PASSWORD: "'${AUTOMATION_PASSWORD}'"
  OPERATOR_PASSWORD: "'${OPERATOR_PASSWORD}'"
  PLAYER_PASSWORD: "'${PLAYER_PASSWORD}'"

x-client: &client
  environment:
    PERILUNE_NATS: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222

x-worker: &worker
  <<: *client
  depends_on: [nats, nats-2, nats-3]

services:
  nats:
    <<: *broker
    # Not the lone broker's volume: a server of a cluster deletes any stream that the cluster did not make.
    volumes: ["store-1:/data"]
    environment:
      <<: *cluster
      SERVER_NAME: nats-1

  nats-2:
    <<: *peer
    ports: ["${NATS_ADDRESS:-127.0.0.1}:${NATS_PORT_2:-4223}:4222"]
    volumes: ["./:/etc/nats/deploy:ro", "store-2:/data"]
    environment:
      <<: [*cluster, *users]
      SERVER_NAME: nats-2

  nats-3:
    <<: *peer
    ports: ["${NATS_ADDRESS:-127.0.0.1}:${NATS_PORT_3:-4224}:4222"]
    volumes: ["./:/etc/nats/deploy:ro", "store-3:/data"]
    environment:
      <<: [*cluster, *users]
      SERVER_NAME: nats-3

  scheduler: *worker
  physics: *worker
  automation: *worker
  perilune: *client

volumes:
  store-1:
  store-2:
  store-3:
