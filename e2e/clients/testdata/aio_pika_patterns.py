"""A delay made of a TTL and a dead-letter exchange, with aio-pika."""

import asyncio
import os

import aio_pika


async def main():
    async with await aio_pika.connect_robust(os.environ["AMQP_URL"]) as connection:
        channel = await connection.channel()
        due = await channel.declare_queue("due", durable=True)
        waiting = {"x-message-ttl": 20, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "due"}
        await channel.declare_queue("waiting", durable=True, arguments=waiting)
        await channel.default_exchange.publish(aio_pika.Message(b"later"), "waiting")
        async with due.iterator() as messages:
            message = await anext(messages)
            await message.ack()
        death = message.headers["x-death"][0]
        assert (message.body, death["reason"], death["queue"]) == (b"later", "expired", "waiting"), message


asyncio.run(main())
