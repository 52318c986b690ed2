"""The command's flags, the JSON that it prints on a cluster, its server's routes, and its kinds."""

import http.client
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Json, namespaces
from benchmarks.objects import deployment, job, pod_spec

LANDFALL = os.environ.get("LANDFALL", "landfall")
STEADY_FIELDS = {"event", "object", "node", "state", "causes", "action"}
TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def flags() -> set[str]:
    """A test keeps the reference equal to the arguments."""
    found, command = set(), ""
    for line in (ROOT / "docs" / "reference.md").read_text().splitlines():
        if line.startswith("## "):
            found.add(command := line[3:])
        elif row := re.fullmatch(r"\| `(.*?)` \| (.*) \|", line):
            argument = f"{command} {row[1]}"
            found.add(argument)
            # Defaults that are described in words may be reworded.
            for bracket in re.findall(r" \[(default: \S+|[\w-]+(?:, [\w-]+)*)\]", row[2]):
                found |= {f"{argument}: {part}" for part in bracket.split(", ")}
    return found


def shape(path: str, value: Any) -> Iterator[str]:
    if value is not None:
        yield f"{path}: {TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from shape(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from shape(f"{path}[]", inner)


def printed(words: str, objects: list[Json], expected_exit: int = 0) -> list[Json]:
    command = [LANDFALL, "-o", "json", *words.split()]
    ended = subprocess.run(
        command, input="\n".join(map(json.dumps, objects)), capture_output=True, text=True, check=False
    )
    if ended.returncode != expected_exit:
        raise RuntimeError(f"landfall {words} exited {ended.returncode}: {ended.stdout}{ended.stderr}")
    return [json.loads(line) for line in ended.stdout.splitlines()]


def json_lines() -> set[str]:
    """Fields and events that come and go with the timing are left out."""
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    first, second = ([{**settings, "data": {"mode": mode}}, deployment("web", pod_spec("true"), 0)] for mode in "ab")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "data", "annotations": {"landfall.dev/wait": "false"}}
    first.append({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim})
    kernel = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kernel"}, "spec": pod_spec("echo up; sleep 900")}
    steps: list[tuple[str, list[Json], int]] = [
        ("apply -f - --release shop -m First", first, 0),
        ("diff -f - --release shop", second, 1),
        ("apply -f - --release shop", [*second, job("echo oops; sleep 1; exit 139")], 1),
        ("apply -f -", [{**settings, "colour": "red"}], 2),
        ("apply -f - --until running", [kernel], 0),
        ("status deployment/web --explain", [], 0),
        ("judge -f -", second, 0),
        ("history shop", [], 0),
        ("list", [], 0),
        ("run --image busybox:1.36 -- echo hi", [], 0),
        ("run --each-node --image busybox:1.36 -- sh -c exit${IFS}139", [], 1),
        ("app deploy store --image registry.lab/web:v1 --port 8080 --host a.example.com -e MODE=a", [], 0),
        ("app ps store", [], 0),
        ("app info store", [], 0),
        ("app config store list", [], 0),
        ("logs pod/kernel", [], 0),
        ("delete shop --yes", [], 0),
    ]
    found: set[str] = set()
    with namespaces(1, is_awaited=False) as (name,):
        for words, objects, expected_exit in steps:
            for line in printed(f"-n {name} {words}", objects, expected_exit):
                title = line.get("event") or re.split(" -| shop| store| deployment", words)[0]
                if title in ("state", "node"):
                    found |= {f"{title}.{key}: {TYPES[type(line[key])]}" for key in line.keys() & STEADY_FIELDS}
                elif title not in ("note", "gap"):
                    found |= set(shape(title, line))
    return {line for line in found if not re.search(r"\.(notes|summary|replicas)\b", line) or "verdict" not in line}


def leaves(path: str, value: Any) -> Iterator[str]:
    """A schema's facts, without its prose."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if not (key in ("description", "summary", "example", "message") and isinstance(inner, str)):
                yield from leaves(f"{path} {key}".strip(), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(f"{path} {inner['name']}" if isinstance(inner, dict) and "name" in inner else path, inner)
    else:
        yield f"{path}: {value}"


def routes() -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [LANDFALL, "serve", "--listen=127.0.0.1:0", f"--database=sqlite:{Path(folder) / 'server.db'}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            try:
                addresses = (re.search(r"listening on http://([\d.:]+)", line) for line in server.stdout or [])
                connection = http.client.HTTPConnection(next(filter(None, addresses))[1])
                connection.request("GET", "/openapi.json")
                document = json.load(connection.getresponse())
            finally:
                server.terminate()
    return {*leaves("", document["paths"]), *leaves("", document["components"]["schemas"])}


def kinds() -> set[str]:
    definition = printed("controller manifests --image any", [])[0]
    prefix = "versions v1 schema openAPIV3Schema "
    return {line.replace(prefix, "v1 ").replace("properties ", "") for line in leaves("", definition["spec"])}
