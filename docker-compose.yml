# docker compose up
# curl -d hello localhost:8080/publish
#
# A setting without a value below comes from your shell or .env; docs/settings.md lists them all.
name: harelane

x-service: &service
  image: harelane
  pull_policy: never
  restart: unless-stopped
  # 35s, or, if you set SHUTDOWN_TIMEOUT, longer than any: Harelane ends by itself, at the latest a minute after that.
  stop_grace_period: ${SHUTDOWN_TIMEOUT:+25h}35s
  logging:
    driver: local # rotates
  extra_hosts:
    - host.docker.internal:host-gateway

x-settings: &settings
  RABBIT_PORT:
  RABBIT_USER:
  RABBIT_PASSWORD:
  RABBIT_PASSWORD_FILE:
  RABBIT_VHOST:
  QUEUE:
  LOG_LEVEL:
  LOG_FORMAT: ${LOG_FORMAT:-console}
  SHUTDOWN_TIMEOUT:
  # Safe because every port is published on 127.0.0.1 only.
  TRUSTED_NETWORK: ${TRUSTED_NETWORK:-true}

# To use a broker of your own, name it, and leave this one out: docker compose up --scale broker=0
x-client-settings: &client-settings
  <<: *settings
  RABBIT_HOST: ${RABBIT_HOST:-broker}
  RABBIT_URL:
  RABBIT_URL_FILE:
  RABBIT_CA_FILE:
  RABBIT_HEARTBEAT:
  RABBIT_MANAGEMENT_URL:

services:
  broker:
    <<: *service
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: [broker]
    environment:
      <<: *settings
      BROKER_DEFINITIONS:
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
      <<: *client-settings
      POOL_SIZE:
      PUBLISH_TIMEOUT:
      MAX_BODY:
      API_KEYS:
      API_KEYS_FILE:
      FORWARD_HEADERS:
      TLS_CERT_FILE:
      TLS_KEY_FILE:
    ports:
      - 127.0.0.1:${PUBLISHER_PORT:-8080}:8080

  # Prints each message, unless WEBHOOK_URL is set. Your own worker replaces this service.
  consumer:
    <<: *service
    command: [consumer]
    depends_on: [broker]
    init: true # reaps the processes that a handler's command leaves behind
    environment:
      <<: *client-settings
      WORKERS:
      PREFETCH:
      WEBHOOK_URL:
      WEBHOOK_URL_FILE:
      WEBHOOK_SECRET:
      WEBHOOK_SECRET_FILE:
      WEBHOOK_HEADERS:
      WEBHOOK_HEADERS_FILE:
      HANDLER_TIMEOUT:
      RETRY_DELAYS:
      RATE_LIMIT:

volumes:
  data:
