#!/usr/bin/env bash
# Builds static release archives, with man pages and completions, Python wheels, and their checksums.
#
#   scripts/release.sh [OS/ARCH...]     by default Linux, macOS and Windows, on amd64 and arm64
#
# VERSION names the release (default: git describe), and DIST is where the archives go (default: dist).
source "$(dirname "$0")/lib.sh"

targets=("$@")
[ $# -gt 0 ] || targets=({linux,darwin,windows}/{amd64,arm64})
for target in "${targets[@]}"; do
  [[ $target =~ ^(linux|darwin|windows)/(amd64|arm64)$ ]] ||
    { echo "unknown target $target; give linux, darwin or windows, then /amd64 or /arm64" >&2; exit 2; }
  [[ $target != windows/* ]] || command -v zip >/dev/null || { echo "the Windows archives need zip" >&2; exit 1; }
done
command -v python3 >/dev/null || { echo "the wheels need python3" >&2; exit 1; }

commit=$(git rev-parse HEAD)
[ -z "$(git status --porcelain)" ] || commit+=-modified
version=${VERSION:-$(git describe --tags --always)}
[[ $version =~ ^[A-Za-z0-9._+-]+$ ]] || { echo "the version $version is not fit for a file name" >&2; exit 2; }
mkdir -p "${DIST:=dist}"
dist=$(cd "$DIST" && pwd)

# build TARGET FILE
build() {
  CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=false \
    -ldflags "-s -w -X main.version=$version -X main.commit=$commit" -o "$2" ./cmd/mergeinsert
}

# The files that every archive has. A build for this machine writes the man pages and the completions.
common=$scratch/common
mkdir -p "$common/completions" "$common/testdata"
build "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" "$scratch/host"
"$scratch/host" manual --man-dir "$common/man/man1"
"$scratch/host" completion bash >"$common/completions/mergeinsert.bash"
"$scratch/host" completion zsh >"$common/completions/_mergeinsert"
"$scratch/host" completion fish >"$common/completions/mergeinsert.fish"
"$scratch/host" completion powershell >"$common/completions/mergeinsert.ps1"
cp -R LICENSE README.md docs "$common"
cp testdata/orders.parquet testdata/updates.csv "$common/testdata"

# add_notices TARGET FOLDER copies the licences of the code that is linked in, as they require.
add_notices() {
  local module folder
  {
    echo "go $(go env GOROOT)"
    CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} go list -deps \
      -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/mergeinsert | sort -u
  } | while read -r module folder; do
    mkdir -p "$2/$module"
    find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
      -exec install -m 644 {} "$2/$module" \;
  done
}

archives=()
for target in "${targets[@]}"; do
  name=mergeinsert_${version}_${target/\//_}
  cp -R "$common" "$scratch/$name"
  add_notices "$target" "$scratch/$name/licenses"
  if [[ $target == windows/* ]]; then
    build "$target" "$scratch/$name/mergeinsert.exe"
    archive=$name.zip
    rm -f "$dist/$archive"
    (cd "$scratch" && zip -qr "$dist/$archive" "$name")
  else
    build "$target" "$scratch/$name/mergeinsert"
    archive=$name.tar.gz
    tar -C "$scratch" -czf "$dist/$archive" "$name"
  fi
  wheel=$(python3 scripts/build_wheel.py "$scratch/$name"/mergeinsert* "$target" "$version" "$dist" \
    --notices "$scratch/$name/licenses")
  archives+=("$archive" "$(basename "$wheel")")
  rm -rf "${scratch:?}/$name"
  echo "$dist/$archive"
  echo "$wheel"
done

cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum "${archives[@]}"; else shasum -a 256 "${archives[@]}"; fi >SHA256SUMS
echo "$dist/SHA256SUMS"
