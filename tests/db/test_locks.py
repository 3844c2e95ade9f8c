import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from psycopg.conninfo import make_conninfo

from pathrank.db import connection_string, embedded, exclusive
from pathrank.db.connection import open_connection
from pathrank.db.locks import Lock


def test_one_writer_works_at_a_time(conn):
    inside, most = set(), []

    def work(_):
        with open_connection(connection_string(conn)) as own, exclusive(own), exclusive(own):
            inside.add(threading.get_ident())
            time.sleep(0.05)
            most.append(len(inside))
            inside.remove(threading.get_ident())

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))
    assert most == [1] * 8


def test_a_role_that_may_not_write_blocks_no_one(conn):
    role = f"reader_{uuid.uuid4().hex}"
    with (embedded.home() / "postgres" / "pg_ident.conf").open("a") as logins:
        logins.write(f'owner "{embedded._login_name()}" {role}\n')
    conn.execute(
        f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA pathrank TO {role}; SELECT pg_reload_conf()"
    )
    time.sleep(0.2)
    with open_connection(make_conninfo(connection_string(conn), user=role)) as reader:
        for lock in Lock:
            reader.execute("SELECT pg_advisory_lock(%s, 1)", [lock.value])

        def write():
            with exclusive(conn):
                return True

        with ThreadPoolExecutor(1) as thread:
            try:
                assert thread.submit(write).result(timeout=20)
            finally:
                reader.close()
