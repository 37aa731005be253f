#!/usr/bin/env bash
# Writes a set of tiny datasets to testdata/golden/NAME, which every later version must open and merge into.
# Add a set when what is written changes, and never write an old one again. The set "inline" has its deletion
# vectors in the log, as other writers may.
source "$(dirname "$0")/lib.sh"
folder=testdata/golden/${1:?usage: scripts/golden.sh NAME}
[ ! -e "$folder" ] || { echo "$folder exists, and must stay as it is" >&2; exit 1; }
use_binary
mkdir -p "$folder"

# merge DATASET ROWS [FLAG...]
merge() { printf 'id,region,total\n%b\n' "$2" | "$MERGEINSERT" merge "$folder/$1" - --on id --quiet "${@:3}"; }

# Every dataset goes through the same three versions. The first has enough rows for a deletion vector to be worth it.
make_dataset() {
  merge "$1" "$(for id in $(seq 20); do echo "$id,$([ "$id" -le 10 ] && echo north || echo south),$id.50"; done)" \
    --column-type 'total=decimal(8,2)' "${@:2}"
  "$MERGEINSERT" index create "$folder/$1" --quiet
  merge "$1" '2,north,200.00\n21,,21.50'
  merge "$1" '3,north,0' --when-matched delete --when-not-matched ignore
}

make_dataset rewrite --partition-by region --change-feed
make_dataset vectors --write-mode deletion-vectors --change-feed --compression zstd

# Versions that only record a number lead to a checkpoint. Without the commits before it, a reader has to use it.
make_dataset checkpoint --write-mode deletion-vectors --partition-by region
log=$folder/checkpoint/_delta_log
number=0
until [ -e "$log/_last_checkpoint" ]; do
  merge checkpoint '' --txn "golden:$((++number))"
done
find "$log" -name '*.json' | sort | sed '$d' | while read -r commit; do rm "$commit"; done
