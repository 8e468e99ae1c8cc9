set -e
amqp-declare-queue --url "$AMQP_URL" --durable --queue trip
amqp-publish --url "$AMQP_URL" --persistent --routing-key trip --body 'there and back'
echo "received: $(amqp-consume --url "$AMQP_URL" --queue trip --count 1 cat)"
