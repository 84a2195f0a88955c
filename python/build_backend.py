"""Builds the wheel: the package, and the static program as a script, as ruff ships its own.

This is a PEP 517 backend of its own so that installing needs Go and pip, and nothing else.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOARCH = {"x86_64": "amd64", "aarch64": "arm64"}


def _version() -> str:
    return str(re.findall(r'const Number = "(.+)"', (ROOT / "internal/version/version.go").read_text())[0])


def _metadata() -> str:
    def field(key: str) -> str:
        return str(re.findall(f'^{key} = "(.+)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[0])

    return (
        f"Metadata-Version: 2.2\nName: pystackx\nVersion: {_version()}\nSummary: {field('description')}\n"
        f"License: {field('license')}\nRequires-Python: {field('requires-python')}\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text(encoding='utf-8')}"
    )


def _build_program(machine: str) -> bytes:
    if machine not in GOARCH:
        raise SystemExit(f"pystackx runs only on Linux x86-64 and arm64, not on {machine}")
    if shutil.which("go") is None:
        raise SystemExit("building pystackx needs Go on PATH: see https://go.dev/doc/install")
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "pystackx")
        command = ["go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o", str(program), "./cmd/pystackx"]
        target = {"CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": GOARCH[machine], "GOAMD64": "v1", "GOARM64": "v8.0"}
        subprocess.run(command, cwd=ROOT, env={**os.environ, **target}, check=True)
        return program.read_bytes()


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: object = None
) -> str:
    """The setting "machine" builds for another architecture."""
    package = sorted((ROOT / "python/pystackx").glob("*.*"))
    return _write_wheel(wheel_directory, config_settings, {f"pystackx/{p.name}": p.read_bytes() for p in package})


def build_editable(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: object = None
) -> str:
    """The package is used where it lies. The program is compiled, so a change to it needs another install."""
    return _write_wheel(wheel_directory, config_settings, {"pystackx.pth": os.fsencode(ROOT / "python") + b"\n"})


def _write_wheel(wheel_directory: str, config_settings: dict[str, str] | None, files: dict[str, bytes]) -> str:
    here = platform.machine() if platform.system() == "Linux" else platform.system()
    machine = (config_settings or {}).get("machine", here)
    stem = f"pystackx-{_version()}"
    # Before 20.3, pip knows manylinux_2_17 only by its older name.
    platforms = [f"{policy}_{machine}" for policy in ("manylinux2014", "manylinux_2_17", "musllinux_1_1")]
    tags = "".join(f"Tag: py3-none-{name}\n" for name in platforms)
    files[f"{stem}.data/scripts/pystackx"] = _build_program(machine)
    info = f"{stem}.dist-info"
    files[f"{info}/METADATA"] = _metadata().encode()
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: pystackx\nRoot-Is-Purelib: false\n{tags}".encode()
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = f"{stem}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that a build can be repeated
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"pystackx-{_version()}"
    names = "cmd cpython internal merge native offsets python report go.mod go.sum pyproject.toml README.md LICENSE"
    sources = [*(ROOT / name for name in names.split()), *sorted(ROOT.glob("*.go"))]
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as tar:
        Path(scratch, "PKG-INFO").write_text(_metadata(), encoding="utf-8")
        for path in [Path(scratch, "PKG-INFO"), *sources]:
            tar.add(path, f"{stem}/{path.name}", filter=lambda entry: None if "__pycache__" in entry.name else entry)
    return f"{stem}.tar.gz"
