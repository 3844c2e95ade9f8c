"""OSRM's own programs, from its makers' package on PyPI, built on an export and served."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

PACKAGE = "osrm-bindings==26.10.0"


def osrm_programs() -> Path:
    """Their folder. The package asks for Python 3.12, but only its bindings need any."""
    folder = platformdirs.user_cache_path("pathrank", ensure_exists=True) / PACKAGE.replace("==", "-")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            options = "--quiet", "--no-deps", "--python-version", "3.12", "--only-binary", ":all:"
            target = Path(draft) / "package"
            subprocess.run(
                [sys.executable, "-m", "pip", "install", *options, "--target", target, PACKAGE], check=True
            )
            target.rename(folder)
    return folder / "osrm" / "bin"


@contextmanager
def serving_export(folder: Path) -> Iterator[tuple[str, int]]:
    """The URL and the process id of an `osrm-routed` with one thread."""
    programs = osrm_programs()
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    built = subprocess.run([folder / "build.sh"], env=environment, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--algorithm", "mld", "--ip", "127.0.0.1", "--port", str(port), "--threads", "1"
    command = [programs / "osrm-routed", *options, "--max-table-size", "1000", "roads.osrm"]
    environment["DISABLE_ACCESS_LOGGING"] = "1"
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("waiting for requests" in line for line in server.stdout or ())
            yield f"http://127.0.0.1:{port}", server.pid
        finally:
            server.kill()
