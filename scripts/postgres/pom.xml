<!-- Lists the jars of Debezium's embedded engine, which scripts/postgres.sh runs against PostgreSQL. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mergeinsert</groupId>
  <artifactId>debezium-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <properties>
    <debezium>3.7.1.Final</debezium>
  </properties>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId><artifactId>debezium-embedded</artifactId><version>${debezium}</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>${debezium}</version>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
