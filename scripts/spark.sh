#!/usr/bin/env bash
# Checks --engine spark, and that Spark and mergeinsert read each other's tables, against a real Spark Connect server.
# Needs Java 17 or 21, and Maven; the rest goes into a throwaway environment.
# --short runs a selection. Other arguments go to pytest.
source "$(dirname "$0")/lib.sh"

selection=()
if [ "${1:-}" = --short ]; then
  shift
  selection=(-m short)
  # On a few rows, compiling a query takes longer than interpreting it.
  export SPARK_OPTIONS="--conf spark.sql.codegen.wholeStage=false --conf spark.sql.codegen.factoryMode=NO_CODEGEN"
fi

pinned() { sed -n "s/^$1[^=]*==\([0-9.]*\).*/\1/p" scripts/spark/requirements.txt; }
spark_version=$(pinned pyspark)
mvn --batch-mode --quiet --file scripts/spark/pom.xml -Dspark="${spark_version%.*}" \
  -Ddelta="$(pinned delta-spark)" -DoutputDirectory="$scratch/jars" dependency:copy &
maven=$!
use_python -r scripts/spark/requirements.txt
use_binary
wait "$maven"

DELTA_JARS=$scratch/jars python -m pytest -q --basetemp "$scratch/tests" scripts/spark \
  ${selection[@]+"${selection[@]}"} "$@"
