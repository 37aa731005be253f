#!/usr/bin/env bash
# Runs csv_speed.py on a fresh build, with DuckDB from a throwaway environment. Needs GNU time.
source "$(dirname "$0")/lib.sh"
use_binary
use_python
python scripts/csv_speed.py "$@"
