#!/usr/bin/env bash
# fuzz.sh [TIME [PATTERN]] runs each fuzzer for a time, one after another, and reports its executions and failures.
# TIME is such as 30s, and 5m by default. PATTERN, a regular expression, chooses fuzzers by "package/FuzzName".
# Go saves an input that fails in the package's testdata/fuzz, where "go test" finds it from then on.
source "$(dirname "$0")/lib.sh"
duration=${1:-5m} pattern=${2:-.}

fuzzers=$(grep -r --include='*_test.go' -o '^func Fuzz[[:alnum:]_]*' cmd internal pkg |
  sed 's|/[^/]*:func |/|' | grep -E "$pattern" | sort) || { echo "no fuzzer matches $pattern" >&2; exit 2; }

# Everything is built first, so that no fuzzer shares the processor with the compiler.
for package in $(xargs -n 1 dirname <<<"$fuzzers" | sort -u); do
  CGO_ENABLED=0 go test -c -fuzz . -o "$scratch/$package/fuzz.test" "./$package"
done

cache=$(go env GOCACHE)/fuzz/$(go list -m)
failures=0
for fuzzer in $fuzzers; do
  package=${fuzzer%/*} outcome=ok
  (cd "$package" && exec "$scratch/$package/fuzz.test" -test.run '^$' -test.fuzz "^${fuzzer##*/}\$" \
    -test.fuzztime "$duration" -test.fuzzminimizetime 2s \
    -test.fuzzcachedir "$cache/$package") >"$scratch/log" 2>&1 || outcome=FAILED
  executions=$(sed -n 's/.* execs: \([0-9]*\).*/\1/p' "$scratch/log" | tail -n 1)
  printf '%-6s %12s executions  %s\n' "$outcome" "${executions:-0}" "$fuzzer"
  if [ "$outcome" != ok ]; then
    failures=$((failures + 1))
    sed '/^fuzz: elapsed/d' "$scratch/log"
  fi
done
echo "fuzzers that failed: $failures"
[ "$failures" = 0 ]
