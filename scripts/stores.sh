#!/usr/bin/env bash
# Starts throwaway servers on loopback for S3 (SeaweedFS), Azure (Azurite) and Google Cloud Storage (fake-gcs-server),
# and checks the stores and the binary against them.
#   scripts/stores.sh [--long] [PYTEST ARGS]   the checks; --long runs the race and the memory check at full size
#   scripts/stores.sh bench [--rows N]         merges on each store and with delta-rs, with 30 ms added to each request
#   scripts/stores.sh run COMMAND...           any command, with settings for s3://bucket, az://bucket and gs://bucket
# It uses the weed, azurite-blob and fake-gcs-server on PATH, or installs them with micromamba, npm and go.
source "$(dirname "$0")/lib.sh"

export PATH="$PATH:$scratch/weed/bin:$scratch/azurite/node_modules/.bin:$scratch/gcs"
installers=()

# install_missing PROGRAM COMMAND... runs the command in the background, unless the program is there.
install_missing() {
  command -v "$1" >/dev/null && return
  command -v "$2" >/dev/null || { echo "put $1, or $2 to install it, on PATH" >&2; exit 1; }
  "${@:2}" &
  installers+=($!)
}

install_missing weed micromamba create --quiet --yes --prefix "$scratch/weed" --channel conda-forge "seaweedfs>=4.18"
install_missing azurite-blob npm install --silent --no-audit --no-fund --prefix "$scratch/azurite" azurite@3.37.0
GOBIN=$scratch/gcs GOGC=400 install_missing fake-gcs-server go install github.com/fsouza/fake-gcs-server@v1.56.1
use_binary
use_python
for installer in ${installers[@]+"${installers[@]}"}; do wait "$installer"; done

# The caller's settings go, so that nothing can reach a real account or a machine's metadata service.
unset "${!AWS_@}" "${!AZUR@}" "${!GOOGLE_@}" "${!GCE_@}" "${!IDENTITY_@}" "${!MSI_@}" "${!IMDS_@}" STORAGE_EMULATOR_HOST
unset "${!MERGEINSERT_SOURCE_@}" "${!MERGEINSERT_OUTPUT_@}"
export AWS_CONFIG_FILE=$scratch/absent AWS_SHARED_CREDENTIALS_FILE=$scratch/absent CLOUDSDK_CONFIG=$scratch/absent
export AWS_EC2_METADATA_DISABLED=true AZURE_TOKEN_CREDENTIALS=EnvironmentCredential NO_GCE_CHECK=true
export NO_PROXY=127.0.0.1 PYTHONPATH=scripts

# Python starts the servers, and stops them when the command ends.
case "${1:-}" in
run) python -m stores.servers "${@:2}" ;;
bench) python -m stores.servers python -m stores.bench "${@:2}" ;;
*)
  go test -c -o "$scratch/conformance" ./internal/blob/stores
  CONFORMANCE=$scratch/conformance python -m stores.servers \
    python -m pytest -q --basetemp "$scratch/tests" scripts/stores "$@"
  ;;
esac
