import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.util.concurrent.CompletableFuture;

public class RoundTrip {
    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.queueDeclare("trip", true, false, false, null);
            channel.confirmSelect();
            channel.basicPublish("", "trip", MessageProperties.PERSISTENT_TEXT_PLAIN, "there and back".getBytes());
            channel.waitForConfirmsOrDie();
            CompletableFuture<byte[]> body = new CompletableFuture<>();
            channel.basicConsume("trip", true, (tag, delivery) -> body.complete(delivery.getBody()), tag -> {});
            System.out.println("received: " + new String(body.get()));
        }
    }
}
