package worker;

import java.time.Duration;
import java.time.Instant;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;

/** A Spring Kafka listener on its defaults. It logs as e2e/internal/job describes. */
@SpringBootApplication
public class KafkaWorker {
  private static final String LINE = "{\"time\": \"%s\", \"msg\": \"%s\", \"id\": \"%s\", \"waited\": %d}%n";

  public static void main(String[] args) {
    SpringApplication.run(KafkaWorker.class, args);
  }

  @KafkaListener(topics = "${queue}", groupId = "${queue}")
  void work(String body) throws InterruptedException {
    String[] job = body.split(" ");
    Instant began = Instant.now();
    System.out.print(LINE.formatted(began, "job started", job[1], Duration.between(Instant.parse(job[2]), began).toNanos()));
    Thread.sleep(Duration.parse("PT" + job[0]).toMillis());
    System.out.print(LINE.formatted(Instant.now(), "job finished", job[1], 0));
  }
}
