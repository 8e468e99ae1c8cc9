# docker compose up
# curl -d hello localhost:8080/publish
#
# A setting without a value below comes from your shell or .env; docs/settings.md lists them all.
name: harelane

x-service: &service
  image: harelane
  pull_policy: never
  restart: unless-stopped
  # Durations add up: at least 10 s more than SHUTDOWN_TIMEOUT, with or without a unit.
  stop_grace_period: 10s${SHUTDOWN_TIMEOUT:-25s}0s
  logging:
    driver: local # rotates

x-settings: &settings
  RABBIT_HOST: broker
  RABBIT_PORT:
  RABBIT_USER:
  RABBIT_PASSWORD:
  RABBIT_VHOST:
  RABBIT_HEARTBEAT:
  QUEUE:
  LOG_LEVEL:
  LOG_FORMAT: ${LOG_FORMAT:-console}
  SHUTDOWN_TIMEOUT:
  # Safe because every port is published on 127.0.0.1 only.
  TRUSTED_NETWORK: ${TRUSTED_NETWORK:-true}

services:
  broker:
    <<: *service
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: [broker]
    environment:
      <<: *settings
      BROKER_DEDUP_WINDOW:
    ports:
      - 127.0.0.1:${RABBIT_PORT:-5672}:${RABBIT_PORT:-5672}
      - 127.0.0.1:${MANAGEMENT_PORT:-15672}:15672
    volumes:
      - data:/data

  publisher:
    <<: *service
    command: [publisher]
    depends_on: [broker]
    environment:
      <<: *settings
      POOL_SIZE:
      PUBLISH_TIMEOUT:
      MAX_BODY:
      API_KEYS:
      FORWARD_HEADERS:
    ports:
      - 127.0.0.1:${PUBLISHER_PORT:-8080}:8080

  # Prints each message, unless WEBHOOK_URL is set. Your own worker replaces this service.
  consumer:
    <<: *service
    command: [consumer]
    depends_on: [broker]
    environment:
      <<: *settings
      WORKERS:
      PREFETCH:
      WEBHOOK_URL:
      WEBHOOK_SECRET:
      WEBHOOK_HEADERS:
      HANDLER_TIMEOUT:
      RETRY_DELAYS:
      RATE_LIMIT:
    extra_hosts:
      - host.docker.internal:host-gateway

volumes:
  data:
