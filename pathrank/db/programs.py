"""Find or install the PostgreSQL programs that the embedded server runs."""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

from pathrank.errors import PathRankError
from pathrank.progress import say

# A data folder opens only under the major version that made it.
POSTGRES_MAJOR = 18
PACKAGES = [f"postgresql {POSTGRES_MAJOR}.*", "postgis 3.6.*", "pgrouting 4.0.*"]
USE_ANOTHER_SERVER = "Or start a server with `docker compose up` and set PATHRANK_DATABASE to its URL."


def programs_folder() -> Path:
    """The folder that holds `postgres`, `initdb` and `pg_ctl`."""
    if chosen := os.environ.get("PATHRANK_POSTGRES_BIN"):
        if not (Path(chosen) / "initdb").exists():
            raise PathRankError(f"PATHRANK_POSTGRES_BIN is {chosen}, which holds no initdb.")
        return Path(chosen).resolve()
    if sys.platform == "linux" and platform.machine() == "x86_64":
        return conda_forge_programs()
    if pg_config := shutil.which("pg_config"):
        folders = subprocess.check_output([pg_config, "--bindir", "--sharedir"], text=True).splitlines()
        if (Path(folders[1]) / "extension" / "pgrouting.control").exists():
            return Path(folders[0])
    raise PathRankError(
        "PathRank installs its own server only on Linux x86-64. Install PostgreSQL with PostGIS and "
        f"pgRouting, and put its pg_config on the PATH. {USE_ANOTHER_SERVER}"
    )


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
                f"Could not install PostgreSQL: {error}\nCheck the connection to conda-forge and try again. "
                + USE_ANOTHER_SERVER
            ) from error
