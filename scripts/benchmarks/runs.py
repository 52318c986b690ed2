"""Commands, logs, apps, and runs on every node."""

import json
import os
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .harness import LANDFALL, audited, high_water_mark, is_write, kubectl, measure, namespace
from .objects import deployment, pod_spec
from .simulated_nodes import LABEL, simulated_nodes


def run() -> None:
    with namespace() as name:
        ours = [LANDFALL, "run", "-n", name, "--image", "busybox:1.36", "--"]
        theirs = ["kubectl", "run", "once", "-n", name, "--image=busybox:1.36", "--rm", "-iq", "--restart=Never", "--"]
        for title, command, count in (("landfall run", ours, 100), ("kubectl run", theirs, 20)):
            times, exact = [], 0
            for _ in range(count):
                began = time.monotonic()
                ended = subprocess.run([*command, "echo", "hi"], input=b"", capture_output=True, check=False)
                times.append(time.monotonic() - began)
                exact += (ended.returncode, ended.stdout) == (0, b"hi\n")
            print(
                f"{title}: exact in {exact} of {count}, median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
            )


def drained(args: list[str], has_enough: Callable[[int], bool]) -> tuple[int, float]:
    """The bytes that a command has printed when it ends or they are enough, and its peak resident memory in MB."""
    with subprocess.Popen([LANDFALL, *args], stdout=subprocess.PIPE) as process:
        assert process.stdout
        size = peak = 0
        while not has_enough(size) and (piece := os.read(process.stdout.fileno(), 1 << 20)):
            size, peak = size + len(piece), max(peak, high_water_mark(process.pid))
        process.terminate()
    return size, peak / 1000


def output() -> None:
    with namespace() as name:
        for title, script in (
            ("lines", "yes $(seq -s. 36) | head -c 200000000"),
            ("one line", "head -c 200000000 /dev/zero"),
        ):
            began = time.monotonic()
            size, peak = drained(
                ["run", "-n", name, "--image", "busybox:1.36", "--", "sh", "-c", script], lambda _: False
            )
            print(
                f"a run that prints 200 MB as {title}: {size} bytes in {time.monotonic() - began:.0f} s, peak {peak:.0f} MB"
            )
        talker = pod_spec("yes $(seq -s. 36) | head -n 10000; while seq -s. 36; do sleep 1; done")
        measure(["apply", "-n", name], [deployment("web", talker, replicas=50)])
        until = time.monotonic() + 60
        size, peak = drained(["logs", "-n", name, "--follow", "deployment/web"], lambda _: time.monotonic() > until)
        print(f"following 50 pods for 60 s: {size / 1e6:.0f} MB shown, peak {peak:.0f} MB")


def rollout() -> None:
    def landfall(*args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([LANDFALL, "-n", name, *args], capture_output=True, text=True, check=False)

    def deploy(tag: str) -> int:
        return landfall("app", "deploy", "shop", "--image", f"{os.environ['LAB_REGISTRY']}/web:{tag}").returncode

    with namespace() as name:
        deploy("v1")
        ask = "until wget -qO- shop >/dev/null 2>&1; do sleep 1; done; while :; do timeout 3 wget -qO- shop || echo failed; sleep 0.02; done"
        client = landfall("run", "--detach", "--image", "busybox:1.36", "--", "sh", "-c", ask).stdout.strip()
        while "v1" not in landfall("logs", client).stdout:
            time.sleep(0.2)
        exits = [deploy("v2"), deploy("broken"), landfall("rollback", "shop").returncode]
        while "terminating" in landfall("app", "ps", "shop").stdout:
            time.sleep(0.2)
        answers = Counter(landfall("logs", client).stdout.splitlines())
        print(f"a deploy, a failed deploy and a rollback exit {exits}; the client got {dict(answers)}")


def unchanged_app() -> None:
    with namespace() as name:
        command = [LANDFALL, "-n", name, "app", "deploy", "shop", "--image", f"{os.environ['LAB_REGISTRY']}/web:v1"]
        times = []
        for _ in range(51):
            began = time.monotonic()
            subprocess.run(command, capture_output=True, check=True)
            times.append(1000 * (time.monotonic() - began))
        print(f"an unchanged app deploy: median {statistics.median(times[1:]):.0f} ms")


def each_node() -> None:
    with namespace() as name:
        command = [LANDFALL, "run", "-n", name, "--image", "busybox:1.36"]

        def once(*flags: str) -> float:
            began = time.monotonic()
            subprocess.run([*command, *flags, "--", "echo", "hi"], capture_output=True, check=True)
            return time.monotonic() - began

        def side_by_side() -> float:
            with ThreadPoolExecutor() as pool:
                return max(pool.map(lambda n: once("--node-selector", f"kubernetes.io/hostname=node{n}"), (1, 2, 3)))

        rounds = [(once(), once("--each-node"), side_by_side()) for _ in range(30)]
        one, three, plain = map(statistics.median, zip(*rounds, strict=True))
        print(f"three plain runs side by side, one a node: median {plain:.2f} s")
        print(
            f"one run: median {one:.2f} s; on three nodes: median {three:.2f} s, which is {three / one:.2f} times as long"
        )


def controller() -> None:
    manifests = subprocess.check_output([LANDFALL, "controller", "manifests", "-o", "json"], text=True)
    measure(["apply"], [json.loads(manifests.splitlines()[0])])
    placement = {"nodeSelector": {LABEL: "true"}, "tolerations": [{"key": LABEL, "operator": "Exists"}]}
    spec = {"template": {"spec": {**pod_spec("true"), **placement}}}
    daemon_job = {"apiVersion": "landfall.dev/v1", "kind": "DaemonJob", "metadata": {"name": "sweep"}, "spec": spec}
    for count in (100, 300, 1000):
        with namespace() as name, simulated_nodes(count, name):
            command = [LANDFALL, "controller", "run", "-n", name, "--context", "measured"]
            with audited() as made, subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                try:
                    seconds, _ = measure(["apply", "-n", name, "--timeout", "20m"], [daemon_job])
                    peak = high_water_mark(process.pid) / 1000
                    cpu = sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / 100
                finally:
                    process.terminate()
            succeeded = kubectl(
                "-n", name, "get", "daemonjobs.landfall.dev/sweep", "-o", "jsonpath={.status.succeeded}"
            )
        writes = sum(map(is_write, made)) / count
        print(
            f"{succeeded} of {count} simulated nodes: {seconds:.1f} s, {writes:.2f} writes a node, peak {peak:.0f} MB, {cpu:.1f} s of CPU"
        )
