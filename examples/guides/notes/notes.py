"""A web app that keeps notes in SQLite. Usage: notes.py serve | migrate | tidy"""

import os
import signal
import sqlite3
import sys
from collections.abc import Iterable
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

database = sqlite3.connect("/data/notes.db", isolation_level=None)


def application(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    if request["REQUEST_METHOD"] == "POST":
        text = request["wsgi.input"].read(int(request["CONTENT_LENGTH"])).decode()
        database.execute("INSERT INTO notes VALUES (?)", [text])
    limit = int(os.environ.get("PAGE_SIZE", "100"))
    rows = database.execute("SELECT text FROM notes LIMIT ?", [limit]).fetchall()
    respond("200 OK", [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{text}\n".encode() for (text,) in rows]


match sys.argv[1:]:
    case ["migrate"]:
        database.execute("CREATE TABLE IF NOT EXISTS notes (text TEXT)")
    case ["tidy"]:
        print("removed", database.execute("DELETE FROM notes WHERE text = ''").rowcount, "empty notes")
    case _:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        make_server("", int(os.environ["PORT"]), application).serve_forever()
