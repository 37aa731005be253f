#!/usr/bin/env bash
# Checks --engine spark, and that Spark and mergeinsert read each other's tables, against a real Spark Connect server.
# Needs Java 17 or 21, and Maven; the rest goes into a throwaway environment.
# --short runs a selection. Other arguments go to pytest.
source "$(dirname "$0")/lib.sh"

selection=() options=()
if [ "${1:-}" = --short ]; then
  shift
  selection=(-m short)
  # On a few rows, compiling a query takes longer than interpreting it.
  options=(--conf spark.sql.codegen.wholeStage=false --conf spark.sql.codegen.factoryMode=NO_CODEGEN)
fi

pinned() { sed -n "s/^$1[^=]*==\([0-9.]*\).*/\1/p" scripts/spark/requirements.txt; }
spark_version=$(pinned pyspark)
mvn --batch-mode --quiet --file scripts/spark/pom.xml -Dspark="${spark_version%.*}" -Ddelta="$(pinned delta-spark)" \
  -DoutputDirectory="$scratch/jars" dependency:copy &
maven=$!
use_python -r scripts/spark/requirements.txt
wait "$maven"

port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
scripts/spark/serve.sh "$port" "$scratch/jars" "$scratch/server" ${options[@]+"${options[@]}"} >"$scratch/server.log" 2>&1 &
server=$!
at_exit+=("kill $server; wait $server")
use_binary

until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  kill -0 "$server" 2>/dev/null || { cat "$scratch/server.log"; exit 1; }
  sleep 0.5
done
SPARK_SERVER="sc://127.0.0.1:$port" python -m pytest -q --basetemp "$scratch/tests" scripts/spark ${selection[@]+"${selection[@]}"} "$@"
