# Replaces the consumer with a script in an image of your own. From the top folder:
#
#   docker compose build
#   docker compose -f docker-compose.yml -f examples/script-worker/compose.yml up
#   curl -d 'one two three' 'localhost:8080/publish?wait=10s'
services:
  consumer:
    image: harelane-script-worker
    pull_policy: build
    build:
      context: examples/script-worker
      args:
        BASE: ${WORKER_BASE:-alpine:3}
    command: [consumer, --, /count-words.sh]
