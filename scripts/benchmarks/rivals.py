"""Landfall, kubectl and Helm on the same work, in turn."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from .distance import distant
from .harness import LANDFALL, await_quiet, namespaces
from .objects import five_kinds

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
TOOLS = os.environ.get("BENCH_TOOLS", "landfall kubectl helm").split()


def write_chart(folder: Path) -> None:
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 0.1.0\n")
    (folder / "templates" / "all.yaml").write_text("".join(f"---\n{json.dumps(each)}\n" for each in five_kinds(500)))


def command(tool: str, chart: Path, context: str | None) -> list[str]:
    file = str(chart / "templates" / "all.yaml")
    words = {
        "landfall": [LANDFALL, "apply", "--release", "shop", "-f", file],
        "kubectl": ["kubectl", "apply", "--server-side", "-f", file],
        "helm": ["helm", "upgrade", "--install", "shop", str(chart)],
    }[tool]
    return words + (["--kube-context" if tool == "helm" else "--context", context] if context else [])


def timed(words: list[str]) -> float:
    await_quiet()
    began = time.monotonic()
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - began


def compare(context: str | None) -> None:
    with ExitStack() as stack:
        chart = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_chart(chart)
        fresh = iter(stack.enter_context(namespaces(2 * ROUNDS * len(TOOLS))))
        for network, kubeconfig in (
            ("loopback", os.environ["KUBECONFIG"]),
            ("30 ms", stack.enter_context(distant(0.03))),
        ):
            times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for tool in TOOLS * ROUNDS:
                words = [*command(tool, chart, context), "--kubeconfig", kubeconfig, "-n", next(fresh)]
                for case in ("first apply", "unchanged"):
                    times[case][tool].append(timed(words))
            for case, by_tool in times.items():
                medians = {tool: statistics.median(each) for tool, each in by_tool.items()}
                figures = [f"{tool} {median:.2f} s" for tool, median in medians.items()]
                own = medians.pop("landfall")
                ratio = [f"ratio {own / min(medians.values()):.3f}"] if medians else []
                print(f"{network}, {case}: {', '.join(figures + ratio)}")


def speed() -> None:
    compare(None)


def speed_rate_limited() -> None:
    compare("measured")


def charts() -> None:
    """The same chart, rendering included, beside a Helm that waits too."""
    with tempfile.TemporaryDirectory() as chart, distant(0.03) as kubeconfig, namespaces(2 * ROUNDS) as names:
        write_chart(Path(chart))
        tools = {
            "landfall": [LANDFALL, "apply", "--release", "shop", "--chart", chart],
            "helm": ["helm", "upgrade", "--install", "--wait", "shop", chart],
        }
        times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for tool, name in zip([*tools] * ROUNDS, names, strict=True):
            for case in ("first install", "unchanged"):
                times[case][tool].append(timed([*tools[tool], "--kubeconfig", kubeconfig, "-n", name]))
        for case, by_tool in times.items():
            own, helms = (statistics.median(by_tool[tool]) for tool in tools)
            print(f"chart, 30 ms, {case}: landfall {own:.2f} s, helm {helms:.2f} s, ratio {own / helms:.3f}")
