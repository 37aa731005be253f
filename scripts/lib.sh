# Shared by the scripts beside it: source it from bash. It moves to the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PYTHONDONTWRITEBYTECODE=1

# scratch is removed when the script ends, after any commands in at_exit.
scratch=$(mktemp -d)
at_exit=()
trap 'for step in ${at_exit[@]+"${at_exit[@]}"}; do eval "$step" || true; done; rm -rf "$scratch"' EXIT

# use_binary sets MERGEINSERT to a fresh build, unless it names a binary already.
use_binary() {
  if [ -z "${MERGEINSERT:-}" ]; then
    export MERGEINSERT="$scratch/mergeinsert"
    CGO_ENABLED=0 go build -o "$MERGEINSERT" ./cmd/mergeinsert
  fi
}

# use_python puts on PATH a Python that has scripts/requirements.txt and the packages given. The environment is
# thrown away afterwards, unless MERGEINSERT_VENV names a folder to keep it in.
use_python() {
  local venv=${MERGEINSERT_VENV:-$scratch/venv}
  [ -x "$venv/bin/python" ] || python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile -r scripts/requirements.txt "$@"
  export PATH="$venv/bin:$PATH"
}

# use_old_deltalake, after use_python, installs an old deltalake in the folder OLD_DELTALAKE. It serves only to show
# that tables in rewrite mode open there.
use_old_deltalake() {
  export OLD_DELTALAKE=${MERGEINSERT_VENV:-$scratch}/old-deltalake
  [ -d "$OLD_DELTALAKE" ] || python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
    --target "$OLD_DELTALAKE" 'deltalake==1.5.*'
}
