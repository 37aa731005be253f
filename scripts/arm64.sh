#!/usr/bin/env bash
# Runs the Go tests for linux/arm64 on another Linux machine, under qemu-user. Arguments go to "go test", and are ./...
# by default. The kernel need not know arm64 programs: a test that starts one does so through the emulator.
source "$(dirname "$0")/lib.sh"

MERGEINSERT_TEST_EMULATOR=$(command -v qemu-aarch64 || command -v qemu-aarch64-static) ||
  { echo "put qemu-aarch64 on PATH; Debian has it in the package qemu-user" >&2; exit 1; }
export MERGEINSERT_TEST_EMULATOR

# GOARCH is unset again for the tests, so that a Go tool which they start builds for this machine.
CGO_ENABLED=0 GOARCH=arm64 go test -timeout 60m -exec "env -u GOARCH $MERGEINSERT_TEST_EMULATOR" "${@:-./...}"
