#!/usr/bin/env bash
# Starts a throwaway SeaweedFS on loopback, and checks the S3 store and the binary against it.
#   scripts/s3.sh [--long] [PYTEST ARGS]   the checks; --long runs the race and the memory check at full size
#   scripts/s3.sh bench [--rows N]         merges against delta-rs, with 30 ms added to each request
#   scripts/s3.sh run COMMAND...           any command, with the AWS settings of that server and its bucket "bucket"
# It uses the weed on PATH, or installs one from conda-forge with micromamba.
source "$(dirname "$0")/lib.sh"

use_weed() {
  command -v weed >/dev/null && return
  command -v micromamba >/dev/null || { echo "put SeaweedFS's weed, or micromamba, on PATH" >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$scratch/weed" --channel conda-forge "seaweedfs>=4.18"
  export PATH="$PATH:$scratch/weed/bin"
}

free_ports() {
  python3 -c '
import socket, sys
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(each.getsockname()[1] for each in held))' "$1"
}

# use_endpoint replaces the caller's AWS settings, so that nothing can reach a real account.
use_endpoint() {
  unset "${!AWS_@}"
  export AWS_ENDPOINT_URL=$1 AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
  export AWS_ACCESS_KEY_ID=DUMMYKEYID AWS_SECRET_ACCESS_KEY=dummy/secret+key
  export AWS_CONFIG_FILE=$scratch/absent AWS_SHARED_CREDENTIALS_FILE=$scratch/absent
  export AWS_ALLOW_HTTP=true # for delta-rs
  export MERGEINSERT_TEST_S3_ENDPOINT=$1
}

start_server() {
  local port home=$scratch/server
  read -ra port < <(free_ports 8)
  use_endpoint "http://127.0.0.1:${port[0]}"
  mkdir "$home"
  # Signed requests are checked. Unsigned ones pass, so that the tests' proxy can alter a request.
  cat >"$home/s3.json" <<JSON
{"identities": [
  {"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]},
  {"name": "anonymous", "actions": ["Admin"]}
]}
JSON
  # A new server makes its first volume at once, and waits 15 seconds before a second.
  export WEED_MASTER_VOLUME_GROWTH_COPY_1=1
  (cd "$home" && exec weed -logtostderr server -dir "$home" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.telemetry=false \
    -s3 -s3.config s3.json -s3.port "${port[0]}" -s3.port.grpc "${port[1]}" -s3.port.iceberg 0 -s3.localSocket "$home/s3.sock" \
    -master.port "${port[2]}" -master.port.grpc "${port[3]}" \
    -volume.port "${port[4]}" -volume.port.grpc "${port[5]}" -volume.max 64 -volume.preStopSeconds 0 \
    -filer.port "${port[6]}" -filer.port.grpc "${port[7]}" -filer.localSocket "$home/filer.sock" >log 2>&1) &
  server=$!
  # A gentle stop takes many seconds, to save data that we throw away. This one leaves the server's sockets behind.
  at_exit+=("kill -KILL $server; wait $server 2>/dev/null")
  at_exit+=("rm -f /tmp/seaweedfs-*-grpc-{${port[1]},${port[3]},${port[5]},${port[7]}}.sock")
}

put() { curl --silent --fail --noproxy '*' --max-time 20 --output /dev/null --request PUT --data-binary "$2" "$AWS_ENDPOINT_URL/$1"; }

await_bucket() {
  local deadline=$((SECONDS + 90))
  until put bucket ""; do
    if ((SECONDS > deadline)) || ! kill -0 "$server" 2>/dev/null; then
      tail -n 20 "$scratch/server/log" >&2
      echo "SeaweedFS did not start" >&2
      exit 1
    fi
    sleep 0.2
  done
  put bucket/ready "The first object makes the server allocate its volumes."
}

use_weed
start_server
use_binary
use_python
await_bucket

if [ "${1:-}" = run ]; then
  PYTHONPATH=scripts "${@:2}"
elif [ "${1:-}" = bench ]; then
  PYTHONPATH=scripts python -m s3.bench "${@:2}"
else
  go test -count=1 -run '^TestS3ServerConforms$' ./internal/blob &
  conformance=$! # it mostly waits for the server's locks
  failed=0
  python -m pytest -q --basetemp "$scratch/tests" scripts/s3 "$@" || failed=1
  wait "$conformance"
  exit "$failed"
fi
