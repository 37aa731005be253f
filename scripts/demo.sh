#!/usr/bin/env bash
# Builds mergeinsert, makes a table from testdata/orders.parquet, merges testdata/updates.csv into it and shows the
# result. It needs only Go, and works in a temporary folder that it removes.
source "$(dirname "$0")/lib.sh"
[ -n "${MERGEINSERT:-}" ] || echo "Building mergeinsert; the first build takes a few minutes." >&2
use_binary
mkdir "$scratch/demo"
cp -R testdata "$scratch/demo"
cd "$scratch/demo"

mergeinsert() { "$MERGEINSERT" "$@"; }

# show prints a command line, then runs it.
show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show 'mergeinsert merge orders testdata/orders.parquet --on id'
show 'mergeinsert scan orders --format table'
show 'cat testdata/updates.csv'
show 'mergeinsert merge orders testdata/updates.csv --when-matched "update if source.ts > target.ts"'
show 'mergeinsert scan orders --format table'
show 'mergeinsert history orders'
printf '\nOrders 2 and 3 were updated and 6 was inserted. The row for 4 was older than the table'\''s, so it lost.\n'
