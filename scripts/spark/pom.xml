<!-- Lists the Delta jars that scripts/spark.sh gives to Spark, which brings their other dependencies. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mergeinsert</groupId>
  <artifactId>delta-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <artifactItems>
            <item><groupId>io.delta</groupId><artifactId>delta-spark_${spark}_2.13</artifactId><version>${delta}</version></item>
            <item><groupId>io.delta</groupId><artifactId>delta-storage</artifactId><version>${delta}</version></item>
            <item><groupId>io.delta</groupId><artifactId>delta-kernel-api</artifactId><version>${delta}</version></item>
            <item><groupId>io.delta</groupId><artifactId>delta-kernel-defaults</artifactId><version>${delta}</version></item>
            <item><groupId>io.delta</groupId><artifactId>delta-kernel-unitycatalog</artifactId><version>${delta}</version></item>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
