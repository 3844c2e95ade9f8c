"""The embedded server: a real PostgreSQL on a private socket, shared by all of a user's commands."""

import hashlib
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs
import psutil
import psycopg
from filelock import FileLock
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from pathrank.db.programs import USE_ANOTHER_SERVER, programs_folder
from pathrank.db.statements import query, scalar
from pathrank.errors import PathRankError
from pathrank.progress import say

ROLE = "pathrank"
START_TIMEOUT_S = 300
START_RETRY_S = 5
SETTINGS = """
listen_addresses = ''
unix_socket_permissions = 0700
shared_buffers = 512MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
random_page_cost = 1.1
jit = off
timezone = 'UTC'
"""

_reviving = threading.Lock()


def home() -> Path:
    """Where the server keeps its data."""
    chosen = os.environ.get("PATHRANK_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_data_path("pathrank")


def database_url(name: str, *, create: bool = True) -> str:
    """The URL of a database, after starting the server and, if it may, creating the database."""
    if os.name != "posix":
        raise PathRankError(f"The embedded server needs Linux or macOS. {USE_ANOTHER_SERVER}")
    if not create and not (home() / "postgres").exists():
        raise _no_database(name, [])
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(home() / "server.lock"):
        _make_socket_folder()
        with _connect_or_start() as conn:
            # The role has the schema's name, so by default a user's own tables and views would land there.
            if scalar(conn, query("schema.has_default_search_path")):
                conn.execute(f"ALTER ROLE {ROLE} SET search_path = public, pathrank")
            names = scalar(conn, "SELECT array_agg(datname::text ORDER BY datname) FROM pg_database")
            if name not in names:
                if not create:
                    raise _no_database(name, names)
                conn.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    return _url(name)


def revive(conninfo: str) -> None:
    """Start the server again if these settings lead to it, and it has stopped or died."""
    if os.name != "posix" or conninfo_to_dict(conninfo).get("host") != str(_socket_folder()):
        return
    with _reviving:
        if not _answers():
            say("The embedded server does not answer, so it is started again.")
            database_url("postgres", create=False)


def stop() -> bool:
    """Stop the server. Returns whether it was running."""
    data = home() / "postgres"
    if not (data / "postmaster.pid").exists():
        return False
    with FileLock(home() / "server.lock"):
        if not _is_running(data):
            return False
        _run("pg_ctl", data, "stop", "--mode=fast")
    return True


def _no_database(name: str, names: list[str]) -> PathRankError:
    others = ", ".join(one for one in names if one not in ("postgres", "template0", "template1"))
    return PathRankError(
        f"There is no database {name!r} in {home()}{f', only {others}' * bool(others)}. "
        "`pathrank run ROADS TRIPS` creates one, as does `pathrank demo`."
    )


def _answers() -> bool:
    return psycopg.pq.PGconn.ping(_url("postgres").encode()) == psycopg.pq.Ping.OK


def _url(name: str) -> str:
    return f"postgresql://{ROLE}@/{name}?host={quote(str(_socket_folder()))}&port=5432"


def _socket_folder() -> Path:
    # Not under home(): a socket's path holds only about 100 bytes.
    digest = hashlib.sha256(os.fsencode(home())).hexdigest()[:16]
    return Path(f"/tmp/pathrank-{os.geteuid()}-{digest}")


def _server_account() -> tuple[int, int]:
    """User and group of the server, which refuses to run as root."""
    if os.geteuid() != 0:
        return os.geteuid(), os.getegid()
    if sys.platform != "linux":  # only there can it reach its data inside root's folders: see `_run`
        raise PathRankError(f"Run PathRank as an ordinary user, without sudo. {USE_ANOTHER_SERVER}")
    import pwd

    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def _make_socket_folder() -> None:
    folder = _socket_folder()
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    owners = os.geteuid(), _server_account()[0]
    if not stat.S_ISDIR(found.st_mode) or found.st_uid not in owners or found.st_mode & 0o077:
        raise PathRankError(f"{folder} is not a private folder of yours. Remove it and try again.")
    os.chown(folder, *_server_account())


def _connect_or_start() -> psycopg.Connection[tuple[object, ...]]:
    data, url, started = home() / "postgres", _url("postgres"), time.monotonic()
    while not _answers():
        waited_s = time.monotonic() - started
        if not data.exists():
            _create_cluster(data)
        if not _is_running(data):
            options = "-o", f"-k {_socket_folder()} -p 5432", "-t", str(START_TIMEOUT_S)
            # After a crash, a start fails until the old server's last processes have noticed and gone.
            if _run("pg_ctl", data, "start", *options, check=waited_s > START_RETRY_S) == 0:
                continue
        elif _has_lost_its_socket(data):
            say(f"The server's socket in {_socket_folder()} was removed, so the server restarts.")
            _run("pg_ctl", data, "stop", "--mode=fast")
        elif waited_s > START_TIMEOUT_S:
            raise PathRankError(f"The server in {data} does not answer. See server.log there.")
        time.sleep(0.2)  # it is starting, recovering or stopping
    return psycopg.connect(url, autocommit=True)


def _is_running(data: Path) -> bool:
    """Whether the server lives. Its lock files are removed if they name a process that is not it."""
    if _run("pg_ctl", data, "status", check=False) != 0:
        return False
    lock_files = data / "postmaster.pid", _socket_folder() / ".s.PGSQL.5432.lock"
    with suppress(OSError, IndexError, psutil.Error):  # the server has just stopped
        # After a power cut another program may have its process id; in a container it may stay a zombie.
        process = psutil.Process(abs(int(lock_files[0].read_text().split()[0])))
        if process.status() == psutil.STATUS_ZOMBIE or process.name() not in ("postgres", "postmaster"):
            for file in lock_files:
                file.unlink(missing_ok=True)
            return False
    return True


def _has_lost_its_socket(data: Path) -> bool:
    """As when temporary files are cleaned up. The server runs on, but no one can reach it."""
    with suppress(FileNotFoundError):  # it has just stopped
        is_ready = (data / "postmaster.pid").read_text().split()[-1:] == ["ready"]
        return is_ready and not (_socket_folder() / ".s.PGSQL.5432").exists()
    return False


def _create_cluster(data: Path) -> None:
    # Built aside and renamed, so that an interrupted first start leaves no half-made cluster.
    unfinished = data.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(mode=0o700)
    os.chown(unfinished, *_server_account())
    _run("initdb", unfinished, f"--username={ROLE}", "--encoding=UTF8", "--locale=C", "--auth=reject")
    with (unfinished / "postgresql.conf").open("a") as settings:
        settings.write(SETTINGS)
    (unfinished / "pg_ident.conf").write_text(f'owner "{_login_name()}" {ROLE}\n')
    (unfinished / "pg_hba.conf").write_text("local all,replication all peer map=owner\n")
    unfinished.rename(data)


def _login_name() -> str:
    import pwd

    return pwd.getpwuid(os.geteuid()).pw_name


def _run(program: str, data: Path, *arguments: str, check: bool = True) -> int:
    as_root = os.geteuid() == 0
    user, group = _server_account()
    version = data / "PG_VERSION"
    programs = programs_folder(int(version.read_text()) if version.exists() else None)
    folder = os.open(data, os.O_RDONLY)
    # Through an open descriptor, root's server reaches its data inside folders closed to its account.
    path = f"/dev/fd/{folder}" if as_root else str(data)
    log_option = ["-l", f"{path}/server.log"] if "start" in arguments else []
    try:
        result = subprocess.run(
            [programs / program, "-D", path, *log_option, *arguments],
            cwd="/",
            pass_fds=[folder],
            user=user if as_root else None,
            group=group if as_root else None,
            extra_groups=[] if as_root else None,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,  # Ctrl-C in this terminal must not reach a server that others share
            check=False,
        )
    finally:
        os.close(folder)
    if check and result.returncode != 0:
        log = data / "server.log"
        last_lines = log.read_text(errors="replace").splitlines()[-5:] if log.exists() else []
        raise PathRankError("\n".join([f"{program} failed in {data}:", result.stderr.strip(), *last_lines]))
    return result.returncode
