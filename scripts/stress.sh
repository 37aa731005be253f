#!/usr/bin/env bash
# Checks the guarantees with real processes: racing writers, kills at random moments and a long history.
# --short runs the small forms that CI runs.
source "$(dirname "$0")/lib.sh"
[[ $# = 0 || $* = --short ]] || { echo "usage: $0 [--short]" >&2; exit 2; }
use_binary
use_python
export PYTHONPATH=scripts

if [ $# = 1 ]; then
  python -m stress.race "$scratch" --merges 5
  python -m stress.kills "$scratch" --kills 20
  python -m stress.history "$scratch" --merges 120 --counts-only --write-mode deletion-vectors
  python -m stress.history "$scratch" --merges 120 --counts-only --write-mode rewrite --table-format delta
else
  python -m stress.race "$scratch"
  python -m stress.kills "$scratch"
  python -m stress.history "$scratch"
fi
