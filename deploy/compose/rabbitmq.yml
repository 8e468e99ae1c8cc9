# The pair on one RabbitMQ node, which also takes MQTT and STOMP:
#
#   docker compose -f deploy/compose/rabbitmq.yml up
name: harelane-rabbitmq

services:
  broker:
    extends: { file: common.yml, service: node }
    hostname: broker # RabbitMQ files its data under this name
    ports:
      - 127.0.0.1:${RABBIT_PORT:-5672}:5672
      - 127.0.0.1:${MANAGEMENT_PORT:-15672}:15672
      - 127.0.0.1:${MQTT_PORT:-1883}:1883
      - 127.0.0.1:${STOMP_PORT:-61613}:61613
    volumes:
      - data:/var/lib/rabbitmq

  publisher:
    extends: { file: common.yml, service: publisher }
    depends_on:
      broker: { condition: service_healthy }

  consumer:
    extends: { file: common.yml, service: consumer }
    depends_on:
      broker: { condition: service_healthy }

volumes:
  data:
