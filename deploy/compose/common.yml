# What rabbitmq.yml and cluster.yml share. It is not run by itself.
services:
  node:
    image: rabbitmq:4.2-management
    user: rabbitmq
    restart: unless-stopped
    stop_grace_period: 1m
    logging:
      driver: local
    environment:
      # RabbitMQ applies these only while its volume is empty.
      RABBITMQ_DEFAULT_USER: ${RABBIT_USER:-guest}
      RABBITMQ_DEFAULT_PASS: ${RABBIT_PASSWORD:-guest}
      RABBITMQ_DEFAULT_VHOST: ${RABBIT_VHOST:-/}
    volumes:
      - ./rabbitmq/enabled_plugins:/etc/rabbitmq/enabled_plugins:ro
      - ./rabbitmq/node.conf:/etc/rabbitmq/conf.d/20-node.conf:ro
    healthcheck:
      # A ready node listens on 5672 (hex 1628). rabbitmq-diagnostics would boot an Erlang VM for each check.
      test: [CMD, grep, -qs, ":1628 0*:0000 0A", /proc/net/tcp6, /proc/net/tcp]
      interval: 3s
      start_period: 5m

  publisher:
    extends: { file: ../../docker-compose.yml, service: publisher }
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    # These files are chosen for their broker, so no setting points elsewhere.
    environment: &own-broker
      RABBIT_HOST: broker
      RABBIT_PORT: 5672
      RABBIT_URL: ""
      RABBIT_URL_FILE: ""
      RABBIT_CA_FILE: ""
      RABBIT_MANAGEMENT_URL: ""

  consumer:
    extends: { file: ../../docker-compose.yml, service: consumer }
    environment: *own-broker
