#!/usr/bin/env bash
# Measures a fresh build: bench.sh NAME [--help], with one of the names below.
# Needs GNU time, and up to 15 GB in the temporary folder.
# bench.sh chart draws docs/benchmarks.svg from the figures in docs/benchmarks.md.
source "$(dirname "$0")/lib.sh"
case "${1:-}" in
  speed | changes | debezium | edits | rejects | memory | width | large | cores | index | files | growth)
    use_binary
    if [[ "$*" == *" lance"* ]]; then use_python 'pylance==15.*'; else use_python; fi
    PYTHONPATH=scripts python -m "bench.$1" "$scratch" "${@:2}"
    ;;
  iceberg) scripts/iceberg.sh run python -m bench.iceberg "$scratch" "${@:2}" ;;
  chart)
    use_python matplotlib
    python scripts/bench/chart.py docs/benchmarks.md docs/benchmarks.svg
    ;;
  *)
    echo "usage: $0 speed|changes|debezium|edits|rejects|memory|width|large|cores|index|files|growth|iceberg|chart" >&2
    exit 2
    ;;
esac
