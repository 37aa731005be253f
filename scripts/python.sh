#!/usr/bin/env bash
# Builds the wheel as a release does, installs it in a fresh environment, and tests it there. Arguments go to pytest.
source "$(dirname "$0")/lib.sh"

use_binary
wheel=$(python3 scripts/build_wheel.py "$MERGEINSERT" "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" v0.0.0 "$scratch")
python3 -m venv "$scratch/fresh"
install() { "$scratch/fresh/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }

# The wheel alone must be enough for the command and for a merge.
install "$wheel"
"$scratch/fresh/bin/mergeinsert" version
"$scratch/fresh/bin/python" -c 'import sys, mergeinsert; print(mergeinsert.merge(*sys.argv[1:], on="id"))' \
  "$scratch/orders" testdata/orders.parquet

install --constraint scripts/requirements.txt pytest polars pandas duckdb
"$scratch/fresh/bin/pytest" --quiet python/tests "$@"
