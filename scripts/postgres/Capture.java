import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/**
 * Runs Debezium's embedded engine with the properties given as NAME=VALUE, until standard input ends. It prints the
 * key and the value of each record with a tab between them, as Kafka's console consumer does.
 */
public class Capture {
    public static void main(String[] args) throws Exception {
        Properties properties = new Properties();
        for (String arg : args) {
            String[] pair = arg.split("=", 2);
            properties.setProperty(pair[0], pair[1]);
        }
        PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
        DebeziumEngine<ChangeEvent<String, String>> engine = DebeziumEngine.create(Json.class)
                .using(properties)
                .using((success, message, error) -> {
                    if (!success) {
                        System.err.println(message);
                        error.printStackTrace();
                        Runtime.getRuntime().halt(1);
                    }
                })
                .notifying(record -> out.println(record.key() + "\t" + record.value()))
                .build();
        new Thread(engine).start();
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }
}
