#!/usr/bin/env bash
# Starts Apache's REST catalog on loopback, and checks Iceberg tables against Spark, pyiceberg and DuckDB.
#   scripts/iceberg.sh [--short] [PYTEST ARGS]   the checks; --short runs a selection
#   scripts/iceberg.sh tables FOLDER [NAME...]   writes the other engines' tables, each with the rows that it holds
#   scripts/iceberg.sh run COMMAND...            any command, with an empty catalog in MERGEINSERT_CATALOG
# Needs Java 17 or 21, and Maven; the rest goes into a throwaway environment. ICEBERG_JARS names a folder to keep the
# jars in.
source "$(dirname "$0")/lib.sh"

export ICEBERG_JARS=${ICEBERG_JARS:-$scratch/jars}
[ -d "$ICEBERG_JARS/spark" ] || mvn --batch-mode --quiet --file scripts/iceberg/pom.xml -DincludeScope=runtime \
  -DoutputDirectory="$ICEBERG_JARS" dependency:copy-dependencies dependency:copy &
maven=$!
if [ "${1:-}" = run ]; then use_python; else use_python -r scripts/spark/requirements.txt; fi
use_binary
wait "$maven"

# The caller's settings go, so that nothing can reach a real catalog.
unset "${!PYICEBERG_@}" "${!MERGEINSERT_CATALOG@}"
export PYICEBERG_HOME=$scratch NO_PROXY=127.0.0.1 PYTHONPATH=scripts

check() { python -m pytest -q --basetemp "$scratch/tests" scripts/iceberg "$@"; }
case "${1:-}" in
tables) python -m iceberg.theirs "${@:2}" ;;
run) python -m iceberg.catalog "$scratch/warehouse" "${@:2}" ;;
--short) check -m short "${@:2}" ;;
*) check "$@" ;;
esac
