// Work queue, publish/subscribe and topics with amqplib.
const assert = require("node:assert/strict");
const amqp = require("amqplib");

/** Resolves to the first `count` messages of a queue, unacknowledged. */
function take(channel, queue, count) {
  const messages = [];
  return new Promise((resolve) => {
    channel.consume(queue, (message) => messages.push(message) === count && resolve(messages));
  });
}

const bodies = (messages) => messages.map((message) => message.content.toString());

async function workQueue(connection, channel) {
  await channel.assertQueue("work", { durable: true });
  channel.sendToQueue("work", Buffer.from("first"), { persistent: true });
  channel.sendToQueue("work", Buffer.from("second"), { persistent: true });
  await channel.waitForConfirms();

  const crashing = await connection.createChannel();
  await crashing.prefetch(1);
  assert.deepEqual(bodies(await take(crashing, "work", 1)), ["first"]);
  await crashing.close();
  const rest = await take(channel, "work", 2);
  const redelivered = Object.fromEntries(rest.map((m) => [m.content, m.fields.redelivered]));
  assert.deepEqual(redelivered, { first: true, second: false });
  channel.ackAll();
}

async function subscribe(channel, exchange, pattern) {
  const { queue } = await channel.assertQueue("", { exclusive: true });
  await channel.bindQueue(queue, exchange, pattern);
  return queue;
}

async function publishSubscribe(_, channel) {
  await channel.assertExchange("news", "fanout", { durable: false });
  const queues = [await subscribe(channel, "news", ""), await subscribe(channel, "news", "")];
  const large = "0123456789".repeat(100_000);
  channel.publish("news", "", Buffer.from(large));
  for (const queue of queues) {
    assert.ok(bodies(await take(channel, queue, 1))[0] === large);
  }
}

async function topics(_, channel) {
  const queue = await subscribe(channel, "amq.topic", "*.orange.#");
  for (const key of ["quick.orange.fox", "orange", "lazy.brown.fox", "lazy.orange"]) {
    channel.publish("amq.topic", key, Buffer.from(key));
  }
  assert.deepEqual(bodies(await take(channel, queue, 2)), ["quick.orange.fox", "lazy.orange"]);
}

async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL);
  for (const pattern of [workQueue, publishSubscribe, topics]) {
    await pattern(connection, await connection.createConfirmChannel());
  }
  await connection.close();
}

main();
