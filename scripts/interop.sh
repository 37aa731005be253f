#!/usr/bin/env bash
# Checks that delta-rs, DuckDB, Polars and pyarrow read what mergeinsert writes, and the other way round.
# Installs them into a throwaway environment. Arguments go to pytest: -m "not long" is the short form.
source "$(dirname "$0")/lib.sh"
use_binary
use_python
use_old_deltalake

python -m pytest -q --basetemp "$scratch/tests" scripts/interop "$@"
