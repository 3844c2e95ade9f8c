"""Find or install the PostgreSQL programs that the embedded server runs."""

import asyncio
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from pathrank.errors import PathRankError
from pathrank.progress import say

POSTGRES_MAJOR = 18  # of the download
OLDEST_POSTGRES = 15
PACKAGES = [f"postgresql {POSTGRES_MAJOR}.*", "postgis 3.6.*", "pgrouting 4.0.*"]
USE_ANOTHER_SERVER = "Or start a server with `docker compose up` and set PATHRANK_DATABASE to its URL."
# Where apt, dnf, Homebrew and Postgres.app put each version. None of them is on the PATH.
SYSTEM_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)


def programs_folder(major: int | None = None) -> Path:
    """The folder that holds `postgres`, `initdb` and `pg_ctl`.

    A data folder opens only under the `major` version that made it.
    """
    if chosen := os.environ.get("PATHRANK_POSTGRES_BIN"):
        if not (Path(chosen) / "initdb").exists():
            raise PathRankError(f"PATHRANK_POSTGRES_BIN is {chosen}, which holds no initdb.")
        return Path(chosen).resolve()
    if major in (None, POSTGRES_MAJOR) and _may_download():
        return conda_forge_programs()
    installed = _system_programs()
    if folder := installed.get(major or max(installed, default=0)):
        return folder
    wanted = f"PostgreSQL {major}, which made its data," if major else "PostgreSQL"
    raise PathRankError(
        f"The embedded server needs {wanted} with PostGIS and pgRouting. {_how_to_install(major)}\n{USE_ANOTHER_SERVER}"
    )


def _may_download() -> bool:
    has_build = sys.platform == "linux" and platform.machine() == "x86_64"
    return has_build and os.environ.get("PATHRANK_NO_DOWNLOAD", "") in ("", "0")


def _system_programs() -> dict[int, Path]:
    """By major version, the installations that have both extensions. One on the PATH comes before others."""
    folders = [folder for pattern in SYSTEM_FOLDERS for folder in Path("/").glob(pattern.lstrip("/"))]
    found = {}
    for pg_config in filter(None, [*(one / "pg_config" for one in folders), shutil.which("pg_config")]):
        with suppress(OSError, subprocess.CalledProcessError, ValueError):
            asked = [str(pg_config), "--version", "--bindir", "--sharedir"]
            version, programs, shared = subprocess.check_output(
                asked, text=True, stderr=subprocess.DEVNULL
            ).splitlines()
            major = int(re.split(r"\D+", version)[1])
            needed = [Path(shared, "extension", f"{name}.control") for name in ("postgis", "pgrouting")]
            if major >= OLDEST_POSTGRES and all(map(Path.exists, [Path(programs, "initdb"), *needed])):
                found[major] = Path(programs)
    return found


def _how_to_install(major: int | None) -> str:
    if sys.platform == "darwin" or not shutil.which("apt-get"):
        return f"With Homebrew, run:\n    brew install postgresql@{major or POSTGRES_MAJOR} pgrouting"
    prefix = f"postgresql-{major}" if major else "postgresql"
    return f"Run:\n    sudo apt-get install {prefix}-pgrouting"


def conda_forge_programs(
    name: str = f"postgresql-{POSTGRES_MAJOR}", packages: Sequence[str] = PACKAGES
) -> Path:
    """The `bin` folder of these packages, which are installed under that name on first use."""
    # Root's server runs under another account, which cannot read root's home folder.
    cache = Path("/var/cache/pathrank") if os.geteuid() == 0 else platformdirs.user_cache_path("pathrank")
    prefix = cache / name
    finished = prefix / ".installed"
    if not finished.exists():
        users_umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "install.lock"):
                if not finished.exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    _install(prefix, packages)
                    finished.touch()
        finally:
            os.umask(users_umask)
    return prefix / "bin"


def _install(prefix: Path, packages: Sequence[str]) -> None:
    import rattler

    async def solve_and_install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())

    say(f"Installing {', '.join(packages)} from conda-forge into {prefix} (once, up to 200 MB).")
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        try:
            asyncio.run(solve_and_install(Path(downloads)))
        except Exception as error:  # rattler's errors share no base class
            raise PathRankError(
                f"Could not install PostgreSQL: {error}\nCheck the connection to conda-forge and try again, "
                "or set PATHRANK_NO_DOWNLOAD=1 to use the system's PostgreSQL. " + USE_ANOTHER_SERVER
            ) from error
