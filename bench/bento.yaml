# Bento as a gateway with the publisher's promise: it answers once RabbitMQ has
# confirmed a persistent message. What would only slow it down is off.
http:
  address: ${PUBLISHER_ADDR}
input:
  http_server:
    path: /publish
output:
  amqp_0_9:
    urls: ["${AMQP_URL}"]
    exchange: ""
    key: ${QUEUE}
    persistent: true
    max_in_flight: 256
    metadata:
      exclude_prefixes: [""]
metrics:
  none: {}
