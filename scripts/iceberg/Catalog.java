import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/**
 * Serves Apache's REST catalog for the warehouse in the folder given, until standard input ends. It prints its address.
 * Apache's own launcher would listen on every interface.
 */
public class Catalog {
    public static void main(String[] args) throws Exception {
        JdbcCatalog catalog = new JdbcCatalog();
        catalog.setConf(new Configuration());
        catalog.initialize("rest", Map.of(
                "warehouse", "file://" + args[0],
                "uri", "jdbc:sqlite:" + args[0] + "/catalog.db?synchronous=off",
                "clients", "1", // SQLite refuses a second writer
                "jdbc.schema-version", "V1"));
        ServletContextHandler context = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
        context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(context);
        server.start();
        System.out.println("http://127.0.0.1:" + server.getURI().getPort());
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }
}
