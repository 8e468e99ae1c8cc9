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
      test: [CMD, rabbitmq-diagnostics, -q, check_port_listener, "5672"]
      interval: 15s
      timeout: 30s
      start_period: 5m

  publisher:
    extends: { file: ../../docker-compose.yml, service: publisher }
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment:
      RABBIT_PORT: 5672

  consumer:
    extends: { file: ../../docker-compose.yml, service: consumer }
    environment:
      RABBIT_PORT: 5672
