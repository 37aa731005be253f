#!/usr/bin/env bash
# Measures time and peak memory on tables of many partitions, files and commits, with 256 open files.
# Fails if a command passes its pool by 100 MiB. --short runs a tenth of each size. Needs GNU time.
source "$(dirname "$0")/lib.sh"
use_binary
ulimit -n 256
python3 scripts/scale.py "$scratch" "$@"
