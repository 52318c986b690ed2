"""The server's figures, on both databases."""

import http.client
import json
import os
import random
import secrets
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from .harness import LANDFALL, ROOT, Json, high_water_mark, kubectl, namespace

WORKLOAD = "landfall.dev/workload"
FINAL = ("succeeded", "failed", "stopped")


class Site:
    """A server that can be killed and started again."""

    def __init__(self, database: str, name: str, config: Path) -> None:
        self.database, self.namespace = database, name
        flags = ["--listen=127.0.0.1:0", f"--database={database}", f"--config={config}"]
        self.command = [LANDFALL, "serve", "-n", name, "--context=measured", *flags]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        self.address = json.loads(self.process.stderr.readline())["message"].rpartition("/")[2]
        threading.Thread(target=self.process.stderr.read, daemon=True).start()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def token(self, user: str) -> str:
        return subprocess.check_output(
            [LANDFALL, "token", "create", user, "--database", self.database], text=True
        ).strip()

    def open(self, token: str, path: str, body: Json | None = None, key: str = "") -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection(self.address)
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"} | (
            {"Idempotency-Key": key} if key else {}
        )
        connection.request("POST" if body else "GET", f"/v1/{path}", json.dumps(body) if body else None, headers)
        return connection.getresponse()

    def ask(self, token: str, path: str, body: Json | None = None) -> bytes:
        """Tries again, as a client would, for as long as the server is away."""
        key = secrets.token_hex(8) if body else ""
        while True:
            try:
                with self.open(token, path, body, key) as reply:
                    if reply.status < 300:
                        return reply.read()
                    if reply.status != 503:
                        raise RuntimeError(f"{path}: {reply.read()!r}")
            except (OSError, http.client.HTTPException):
                time.sleep(0.1)

    def launch(self, token: str, script: str, **more: object) -> str:
        request = {"kind": "job", "image": "busybox:1.36", "command": ["sh", "-c", script], "env": {"K": "v"}}
        return str(json.loads(self.ask(token, "workloads", request | more))["id"])

    def result(self, token: str, workload: str) -> Json:
        while True:
            record: Json = json.loads(self.ask(token, f"workloads/{workload}?wait=1m"))
            if record["phase"] in FINAL:
                return record

    def execute(self, statement: str) -> None:
        if self.database.startswith("sqlite:"):
            with closing(sqlite3.connect(self.database.removeprefix("sqlite:"), timeout=60)) as connection:
                connection.executescript(statement)
        else:
            subprocess.run(["psql", "-q", "-v", "ON_ERROR_STOP=1", self.database, "-c", statement], check=True)


@contextmanager
def postgres() -> Iterator[str]:
    script = 'source scripts/postgres.sh; trap stop_postgres EXIT; start_postgres; echo "$LANDFALL_TEST_POSTGRES"; read -r || true'
    with subprocess.Popen(
        ["bash", "-ec", script], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:
        assert shell.stdin and shell.stdout
        with shell.stdin:
            yield shell.stdout.readline().strip() + "/postgres"


def on_both(limits: Json, measure: Callable[[Site], str]) -> None:
    with tempfile.TemporaryDirectory() as folder, postgres() as url:
        config = Path(folder, "serve.json")
        config.write_text(
            json.dumps({"limits": {"requestsPerSecond": 100_000, **limits}, "files": {"storage": "files"}})
        )
        for title, database in (("SQLite", f"sqlite:{folder}/server.db"), ("PostgreSQL", url)):
            with namespace() as name:
                site = Site(database, name, config)
                try:
                    print(f"{title}: {measure(site)}", flush=True)
                finally:
                    site.kill()


@contextmanager
def watching(path: str, take: Callable[[Json], None]) -> Iterator[None]:
    command = ["kubectl", "get", "--raw", f"{path}?watch=true&resourceVersion=0&timeoutSeconds=3600"]

    def read() -> None:
        for line in watch.stdout or []:
            take(json.loads(line)["object"])

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            watch.terminate()
            reader.join()


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20)[-1]


def server_latency() -> None:
    def measure(site: Site) -> str:
        happened: dict[tuple[str, str], float] = {}
        told: dict[tuple[str, str], float] = {}

        def see(thing: Json) -> None:
            status = json.dumps(thing.get("status"))
            signs = {'"running": {': "running", '"type": "Complete"': "succeeded", '"type": "FailureTarget"': "failed"}
            for phase in (phase for sign, phase in signs.items() if sign in status):
                happened.setdefault((thing["metadata"]["labels"][WORKLOAD], phase), time.monotonic())

        token = site.token("ann")
        jobs, pods = (
            f"/{root}/v1/namespaces/{site.namespace}/{kind}" for root, kind in (("apis/batch", "jobs"), ("api", "pods"))
        )
        with watching(jobs, see), watching(pods, see), site.open(token, "events") as events:
            for number in range(60):
                site.launch(token, f"echo hi; sleep 3; exit {number % 2}")
            while sum(phase in FINAL for _, phase in told) < 60:
                if (line := events.readline()).startswith(b"data: "):
                    record = json.loads(line[6:])
                    told.setdefault((record["id"], record["phase"]), time.monotonic())
        delays = [1000 * (told[change] - moment) for change, moment in happened.items()]
        return f"{len(delays)} changes, median {statistics.median(delays):.0f} ms, p95 {p95(delays):.0f} ms, worst {max(delays):.0f} ms"

    on_both({"running": 4}, measure)


def server_kills() -> None:
    def measure(site: Site) -> str:
        pods: dict[str, set[str]] = defaultdict(set)
        tokens, chance, began = (
            [site.token(f"user{number}") for number in range(10)],
            random.Random(1),
            time.monotonic(),
        )

        def see(pod: Json) -> None:
            pods[pod["metadata"]["labels"][WORKLOAD]].add(pod["metadata"]["uid"])

        def wrong_ones(user: int) -> list[str]:
            numbers, token = range(user, 200, 10), tokens[user]
            script = "echo start {0} $K; sleep $(({0} % 3)); echo end {0} | tee out; exit $(({0} % 7))"
            ids = [site.launch(token, script.format(n), download=["out"]) for n in numbers]
            got = [(site.result(token, each), site.ask(token, f"workloads/{each}/logs").decode()) for each in ids]
            files = [site.ask(token, f"workloads/{each}/files?path=out").decode() for each in ids]
            return [
                f"{record} {log!r} {file!r}"
                for n, (record, log), file in zip(numbers, got, files, strict=True)
                if (record["phase"], record["exitCode"], log, file)
                != ("failed" if n % 7 else "succeeded", n % 7, f"start {n} v\nend {n}\n", f"end {n}\n")
            ]

        with watching(f"/api/v1/namespaces/{site.namespace}/pods", see), ThreadPoolExecutor(10) as pool:
            results = pool.map(wrong_ones, range(10))
            # The first comes while the launches are still being sent.
            for count in (0, 30, 70, 110, 150):
                while len(pods) < count:
                    time.sleep(0.05)
                time.sleep(chance.uniform(0.1, 0.3))
                site.kill()
                time.sleep(chance.uniform(0, 5))
                site.start()
            wrong = [each for some in results for each in some]
        twice = sum(len(uids) > 1 for uids in pods.values())
        return f"{len(pods)} ran, {twice} twice, {len(wrong)} wrong, in {time.monotonic() - began:.0f} s {wrong[:3]}"

    on_both({"running": 16}, measure)


def server_proxy() -> None:
    """The direct way is the same port-forward that the server uses from outside the cluster, so this is its own cost."""

    def median(address: str, headers: dict[str, str]) -> float:
        connection, times = http.client.HTTPConnection(address), []
        for _ in range(1000):
            began = time.monotonic()
            connection.request("GET", "/api/status", headers=headers)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200
            times.append(1000 * (time.monotonic() - began))
        return statistics.median(times)

    def measure(site: Site) -> str:
        token, image = site.token("ann"), subprocess.check_output([os.environ["LAB"], "image", "jupyter"], text=True)
        script = "exec jupyter server --ip=0.0.0.0 --allow-root --IdentityProvider.token="
        workload = site.launch(token, script, kind="service", image=image.strip(), port=8888)
        while (record := json.loads(site.ask(token, f"workloads/{workload}")))["phase"] != "running":
            time.sleep(0.5)
        pod = kubectl("-n", site.namespace, "get", "pods", "-o", "name").strip()
        command = ["kubectl", "-n", site.namespace, "port-forward", pod, ":8888"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
            assert forward.stdout
            direct = median(forward.stdout.readline().split()[2], {})
            forward.terminate()
        proxied = median(site.address, {"Host": record["url"].split("/")[2], "Authorization": f"Bearer {token}"})
        return f"median {proxied:.1f} ms through the server, {direct:.1f} ms through kubectl port-forward"

    on_both({}, measure)


def server_files() -> None:
    def measure(site: Site) -> str:
        variables = {"LANDFALL_SERVER": f"http://{site.address}", "LANDFALL_TOKEN": site.token("ann")}
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "in").open("wb") as file:
                file.writelines(os.urandom(1 << 20) for _ in range(1024))
            began, flags = time.monotonic(), ["--image=busybox:1.36", "--upload=in", "--download=out"]
            command = [LANDFALL, "remote", "run", *flags, "mv", "in", "out"]
            subprocess.run(command, cwd=folder, env=os.environ | variables, check=True, capture_output=True)
            seconds = time.monotonic() - began
            subprocess.run(["cmp", "in", "out"], cwd=folder, check=True)
        return f"1 GiB each way in {seconds:.0f} s, peak {high_water_mark(site.process.pid) / 1000:.0f} MB"

    on_both({}, measure)


def server_scale() -> None:
    def measure(site: Site) -> str:
        token, chance = site.token("user0"), random.Random(1)
        seed = site.result(token, site.launch(token, "echo oops; exit 1"))["id"]
        numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)"
        site.execute(
            f"""{numbers} INSERT INTO workloads SELECT n * 100, 'w' || n, 'user' || (n % 10), kind, 'name' || (n % 1000),
                CASE WHEN n % 7 = 0 THEN 'succeeded' ELSE phase END, finished, 1, NULL, NULL,
                replace(replace(description, id, 'w' || n), 'user0', 'user' || (n % 10)), status FROM workloads, numbers;
            {numbers} INSERT INTO changes SELECT n * 100 + id, 'w' || n, 'user' || (n % 10), time, status
                FROM changes, numbers WHERE workload = '{seed}';
            UPDATE counters SET changes = 20000000"""
        )
        if not site.database.startswith("sqlite:"):
            # Where records come one by one, PostgreSQL has long done this by itself.
            site.execute("ANALYZE")
        asked: dict[str, Callable[[], str]] = {
            "a page": lambda: f"workloads?cursor={chance.randrange(10_000_000)}",
            "a filtered page": lambda: (
                "workloads?" + chance.choice(["phase=succeeded", "phase=running", "kind=service", "name=name10"])
            ),
            "a status": lambda: f"workloads/w{10 * chance.randrange(1, 10_000)}",
        }

        def once(path: str) -> float:
            began = time.monotonic()
            site.ask(token, path)
            return 1000 * (time.monotonic() - began)

        figures = [f"{title} p95 {p95([once(path()) for _ in range(1000)]):.1f} ms" for title, path in asked.items()]
        for more, total in ((1, 1), (29, 30)):
            ids = [site.launch(token, "sleep 1000") for _ in range(more)]
            while any(json.loads(site.ask(token, f"workloads/{each}"))["phase"] != "running" for each in ids):
                time.sleep(0.5)
            # Each watch is renewed every 10 s.
            start = os.path.getsize(os.environ["LAB_AUDIT"])
            time.sleep(30)
            with open(os.environ["LAB_AUDIT"]) as log:
                log.seek(start)
                renewals = sum(json.loads(line)["verb"] == "watch" for line in log)
            figures.append(f"{renewals / 3:.0f} watches with {total} running")
        return ", ".join([*figures, f"peak {high_water_mark(site.process.pid) / 1000:.0f} MB"])

    on_both({"runningPerUser": 30}, measure)
