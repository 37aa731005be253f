"""Packs a built binary and the Python module into a wheel, and prints its path. It needs only the standard library."""

import argparse
import base64
import hashlib
import re
import stat
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The binary is static, so one build serves both glibc and musl.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}

METADATA = """\
Metadata-Version: 2.1
Name: mergeinsert
Version: {version}
Summary: Upsert data frames and files into a Delta Lake or Iceberg table, atomically and within a memory limit
License: Apache-2.0
Requires-Python: >=3.10
Requires-Dist: pyarrow>=15
Description-Content-Type: text/markdown

{description}"""


def python_version(release: str) -> str:
    """Spells the name of a release as PEP 440 asks: v1.2.0-3-gabc becomes 1.2.0+3.gabc, and abc becomes 0+abc."""
    numbered = re.fullmatch(r"v?(\d+(?:\.\d+)+)(?:[-.]?(a|b|rc)\.?(\d+))?([-+_].*)?", release)
    public, rest = ("".join(filter(None, numbered.groups()[:3])), numbered[4] or "") if numbered else ("0", release)
    local = ".".join(re.findall(r"[a-z0-9]+", rest.lower()))
    return f"{public}+{local}" if local else public


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build(binary: Path, target: str, version: str, folder: Path, notices: Path | None) -> Path:
    base = f"mergeinsert-{version}"
    info = f"{base}.dist-info"
    # An installer puts this file where the environment's commands are, so it starts without Python.
    command = f"{base}.data/scripts/mergeinsert" + (".exe" if target.startswith("windows/") else "")
    module = sorted(path for path in (ROOT / "python/mergeinsert").iterdir() if path.suffix in (".py", ".typed"))
    files = {f"mergeinsert/{path.name}": path.read_bytes() for path in module}
    files[command] = binary.read_bytes()
    files[f"{info}/licenses/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    if notices:
        for path in sorted(filter(Path.is_file, notices.rglob("*"))):
            files[f"{info}/licenses/{path.relative_to(notices).as_posix()}"] = path.read_bytes()
    description = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    files[f"{info}/METADATA"] = METADATA.format(version=version, description=description).encode()
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in PLATFORMS[target].split("."))
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: mergeinsert\nRoot-Is-Purelib: false\n{tags}".encode()
    record = "".join(record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = folder / f"{base}-py3-none-{PLATFORMS[target]}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == command else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target", choices=PLATFORMS)
    parser.add_argument("release", help="the name of the release, such as v1.2.0")
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    parser.add_argument("--notices", type=Path, help="a folder with the licences of the code in the binary")
    given = parser.parse_args()
    print(build(given.binary, given.target, python_version(given.release), given.folder, given.notices))


if __name__ == "__main__":
    main()
