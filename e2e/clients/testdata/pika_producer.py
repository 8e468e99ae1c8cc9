"""Publishes two bodies to a queue: one bare, one with headers of its own."""

import os
import sys

import pika

queue, bare, dressed = sys.argv[1:]
with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare(queue, durable=True)
    channel.basic_publish("", queue, bare)
    channel.basic_publish("", queue, dressed, pika.BasicProperties(headers={"n": 1, "tags": ["a"]}, delivery_mode=2))
