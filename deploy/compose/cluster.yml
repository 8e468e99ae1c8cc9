# The pair on a three-node RabbitMQ cluster:
#
#   docker compose -f deploy/compose/cluster.yml up
#   PUBLISHER_PORT=8080-8089 docker compose -f deploy/compose/cluster.yml up --scale publisher=2 --scale consumer=5
name: harelane-cluster

x-node: &node
  extends: { file: common.yml, service: node }
  environment:
    HOME: /cookie # where Erlang looks for the cluster's secret
  depends_on:
    cookie: { condition: service_completed_successfully }

x-cluster-conf: &cluster-conf ./rabbitmq/cluster.conf:/etc/rabbitmq/conf.d/30-cluster.conf:ro

# The pair starts once all three nodes have joined, so that its queues have three members.
x-client: &client
  environment:
    RABBIT_HOST: rabbit1,rabbit2,rabbit3

services:
  # Makes the secret with which the nodes know each other, once.
  cookie:
    image: rabbitmq:4.2-management
    user: root
    network_mode: none
    working_dir: /cookie
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        test -s .erlang.cookie || tr -dc A-Z </dev/urandom | head -c 48 >.erlang.cookie
        chown -R rabbitmq:rabbitmq .
    volumes:
      - cookie:/cookie

  rabbit1:
    <<: *node
    hostname: rabbit1
    volumes: [rabbit1:/var/lib/rabbitmq, cookie:/cookie, *cluster-conf]
    ports:
      - 127.0.0.1:${RABBIT_PORT:-5672}:5672
      - 127.0.0.1:${MANAGEMENT_PORT:-15672}:15672

  rabbit2:
    <<: *node
    hostname: rabbit2
    volumes: [rabbit2:/var/lib/rabbitmq, cookie:/cookie, *cluster-conf]

  rabbit3:
    <<: *node
    hostname: rabbit3
    volumes: [rabbit3:/var/lib/rabbitmq, cookie:/cookie, *cluster-conf]

  publisher:
    <<: *client
    extends: { file: common.yml, service: publisher }
    depends_on: !override
      rabbit1: { condition: service_healthy }
      rabbit2: { condition: service_healthy }
      rabbit3: { condition: service_healthy }

  consumer:
    <<: *client
    extends: { file: common.yml, service: consumer }
    depends_on: !override
      rabbit1: { condition: service_healthy }
      rabbit2: { condition: service_healthy }
      rabbit3: { condition: service_healthy }

volumes:
  cookie:
  rabbit1:
  rabbit2:
  rabbit3:
