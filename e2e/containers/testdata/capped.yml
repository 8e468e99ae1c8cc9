# Caps each service at 256 MB, without swap, and lets a kill show by not restarting.
# They listen on this machine's loopback, since Docker's port proxy would give out before they do.
x-capped: &capped
  mem_limit: 256m
  memswap_limit: 256m
  restart: "no"
  network_mode: host
  environment:
    RABBIT_HOST: 127.0.0.1
    BROKER_AMQP_ADDR: 127.0.0.1:${RABBIT_PORT}
    BROKER_HTTP_ADDR: 127.0.0.1:${MANAGEMENT_PORT}
    BROKER_METRICS_ADDR: ${BROKER_METRICS_ADDR}
    PUBLISHER_ADDR: 127.0.0.1:${PUBLISHER_PORT}
    CONSUMER_ADDR: ${CONSUMER_ADDR}

services:
  broker:
    <<: *capped
    ports: !reset []
    extra_hosts: !reset []
  publisher:
    <<: *capped
    ports: !reset []
    extra_hosts: !reset []
  consumer:
    <<: *capped
    extra_hosts: !reset []
    logging:
      driver: none # it prints gigabytes
