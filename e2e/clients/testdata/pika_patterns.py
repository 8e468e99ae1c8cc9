"""Hello, routing, RPC, confirms and transactions with pika."""

import os

import pika
from pika import exceptions


def raises(error, action):
    try:
        action()
    except error as caught:
        return caught
    raise AssertionError(f"no {error.__name__}")


def drain(channel, queue):
    bodies = []
    while (body := channel.basic_get(queue, auto_ack=True)[2]) is not None:
        bodies.append(body)
    return bodies


def hello(channel):
    channel.queue_declare("hello", durable=True)
    headers = {"text": "é", "number": 2**40, "nested": {"list": [1, True, None]}}
    channel.basic_publish("", "hello", b"world", pika.BasicProperties(headers=headers))
    method, properties, body = next(channel.consume("hello"))
    assert (body, properties.headers) == (b"world", headers), (body, properties)
    channel.basic_ack(method.delivery_tag)


def routing(channel):
    channel.confirm_delivery()
    channel.exchange_declare("logs", "direct")
    queue = channel.queue_declare("", exclusive=True).method.queue
    for level in ("warning", "error"):
        channel.queue_bind(queue, "logs", level)
    for level in ("info", "error", "warning"):
        channel.basic_publish("logs", level, level)
    assert drain(channel, queue) == [b"error", b"warning"]


def rpc(channel):
    def serve(server, _method, properties, body):
        answer = pika.BasicProperties(correlation_id=properties.correlation_id)
        server.basic_publish("", properties.reply_to, body.upper(), answer)

    def receive(_channel, _method, properties, body):
        answers.append((properties.correlation_id, body))
        channel.stop_consuming()

    answers = []
    server = channel.connection.channel()
    server.queue_declare("rpc", exclusive=True)
    server.basic_consume("rpc", serve, auto_ack=True)
    channel.basic_consume("amq.rabbitmq.reply-to", receive, auto_ack=True)
    request = pika.BasicProperties(reply_to="amq.rabbitmq.reply-to", correlation_id="7")
    channel.basic_publish("", "rpc", b"shout", request)
    channel.start_consuming()
    assert answers == [("7", b"SHOUT")], answers


def confirms(channel):
    channel.confirm_delivery()
    channel.queue_declare("small", exclusive=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.basic_publish("", "small", b"fits")
    raises(exceptions.NackError, lambda: channel.basic_publish("", "small", b"does not"))
    raises(exceptions.UnroutableError, lambda: channel.basic_publish("", "nowhere", b"", mandatory=True))
    closed = raises(exceptions.ChannelClosedByBroker, lambda: channel.basic_publish("missing", "", b""))
    assert closed.reply_code == 404, closed


def transactions(channel):
    channel.queue_declare("tx", durable=True)
    channel.tx_select()
    channel.basic_publish("", "tx", b"dropped")
    channel.tx_rollback()
    channel.basic_publish("", "tx", b"kept")
    channel.tx_commit()
    assert drain(channel, "tx") == [b"kept"]


with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    for pattern in (hello, routing, rpc, confirms, transactions):
        pattern(connection.channel())
