<!-- Delta Lake's connector for Spark, with the modules that it needs. Spark brings the other libraries. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>needle.tests</groupId>
  <artifactId>delta-spark</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.delta</groupId>
      <artifactId>${delta.connector}</artifactId>
      <version>${delta.version}</version>
    </dependency>
  </dependencies>
</project>
