#!/usr/bin/env bash
# Checks that delta-rs, DuckDB, Polars and pyarrow read what mergeinsert writes, and the other way round.
# Installs them into a throwaway environment. Arguments go to pytest: -m "not long" is the short form.
source "$(dirname "$0")/lib.sh"
use_binary
use_python

# deltalake 1.5 applies deletion vectors to the wrong rows of a large file, so a current release reads those tables.
export CURRENT_DELTALAKE=${MERGEINSERT_VENV:-$scratch}/current-deltalake
[ -d "$CURRENT_DELTALAKE" ] ||
  python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --target "$CURRENT_DELTALAKE" 'deltalake==1.7.*'

python -m pytest -q --basetemp "$scratch/tests" scripts/interop "$@"
