#!/usr/bin/env bash
# serve.sh PORT JARS FOLDER [OPTION...] becomes a Spark Connect server with Delta, on loopback, sized for tiny tables.
# JARS is a folder of Delta's jars, FOLDER takes what the server writes, and the options go to spark-submit.
set -euo pipefail
port=$1 jars=$2 folder=$3
shift 3
mkdir -p "$folder"
cd "$folder"
quick_start="-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Xms1g"
quick_start+=" -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
SPARK_LOCAL_IP=127.0.0.1 exec spark-submit --master 'local[2]' --driver-memory 1500m --driver-class-path "$jars/*" \
  --driver-java-options "$quick_start -Djava.io.tmpdir=$folder" \
  --conf spark.connect.grpc.binding.address=127.0.0.1 \
  --conf spark.connect.grpc.binding.port="$port" \
  --conf spark.driver.host=127.0.0.1 \
  --conf spark.ui.enabled=false \
  --conf spark.log.level=ERROR \
  --conf spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension \
  --conf spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog \
  --conf spark.sql.catalogImplementation=in-memory \
  --conf spark.sql.shuffle.partitions=1 \
  --conf spark.sql.sources.parallelPartitionDiscovery.parallelism=2 \
  --conf spark.sql.adaptive.enabled=false \
  --conf spark.sql.artifact.isolation.enabled=false \
  --conf spark.sql.ui.explainMode=simple \
  --conf spark.sql.maxPlanStringLength=1000 \
  --conf spark.buffer.pageSize=1m \
  --conf spark.databricks.delta.snapshotPartitions=1 \
  "$@" --class org.apache.spark.sql.connect.service.SparkConnectServer spark-internal
