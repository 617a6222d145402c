package worker;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.ContainerCustomizer;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

/** A Spring Boot listener on its defaults. It logs as e2e/internal/job describes. */
@SpringBootApplication
public class Worker {
  public static void main(String[] args) {
    SpringApplication.run(Worker.class, args);
  }

  @RabbitListener(queues = "${queue}")
  void work(Message message) throws InterruptedException {
    String[] job = new String(message.getBody(), StandardCharsets.UTF_8).split(" ");
    log("job started", job[1], Duration.between(Instant.parse(job[2]), Instant.now()));
    Thread.sleep(Duration.parse("PT" + job[0]).toMillis());
    log("job finished", job[1], Duration.ZERO);
  }

  /** Without this the container leaves 5 s after SIGTERM, and no property changes that. */
  @Bean
  @ConditionalOnProperty("finish")
  ContainerCustomizer<SimpleMessageListenerContainer> finishOnSigterm() {
    return container -> container.setShutdownTimeout(Duration.ofMinutes(10).toMillis());
  }

  private static void log(String message, String id, Duration waited) {
    System.out.println(
        "{\"time\": \"%s\", \"msg\": \"%s\", \"id\": \"%s\", \"waited\": %d}"
            .formatted(Instant.now(), message, id, waited.toNanos()));
  }
}
