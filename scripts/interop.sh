#!/usr/bin/env bash
# Checks that delta-rs, DuckDB, Polars and pyarrow read what mergeinsert writes, and the other way round.
# Installs them into a throwaway environment. Arguments go to pytest.
source "$(dirname "$0")/lib.sh"
use_binary
use_python
python -m pytest -q --basetemp "$scratch/tests" scripts/interop "$@"
