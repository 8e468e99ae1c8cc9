// Declares a non-durable queue, and prints the first message that reaches it.
const amqp = require("amqplib");

async function main(queue) {
  const connection = await amqp.connect(process.env.AMQP_URL);
  const channel = await connection.createChannel();
  await channel.assertQueue(queue, { durable: false });
  const print = (message) => {
    console.log(message.properties.contentType, message.content.toString());
    connection.close();
  };
  await channel.consume(queue, print, { noAck: true });
  console.log("waiting");
}

main(process.argv[2]);
