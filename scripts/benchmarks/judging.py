"""The judge, with no cluster."""

import json
import statistics
import subprocess
import time

from . import labelled_health
from .harness import CORPUS, LANDFALL, Json
from .objects import serving_after


def judged(objects: list[Json]) -> tuple[float, list[str]]:
    """The milliseconds that one `landfall judge` takes over the objects, and their states."""
    saved = "\n".join(map(json.dumps, objects))
    began = time.monotonic()
    output = subprocess.check_output([LANDFALL, "judge", "-f", "-", "-o", "json"], input=saved, text=True)
    return 1000 * (time.monotonic() - began), [json.loads(line)["state"] for line in output.splitlines()]


def time_the_judge(title: str, objects: list[Json]) -> None:
    times = [judged(objects)[0] for _ in range(100)]
    print(f"judge, {title}: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")


def judge() -> None:
    time_the_judge("one Deployment", [serving_after(0)])
    route = {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "a"}, "status": {}}
    time_the_judge("one object with a built-in rule", [route])


def health() -> None:
    cases = labelled_health.load(CORPUS / "health.jsonl")
    time_the_judge(f"all {len(cases)} labelled objects", [case.object for case in cases])
    more = labelled_health.load(CORPUS / "health-more.jsonl")
    for title, chosen in (
        ("health.jsonl, with the built-in rules", cases),
        ("health.jsonl, by the generic rule alone", [case.of_an_unknown_group() for case in cases]),
        ("health-more.jsonl, by the generic rule alone", [case.of_an_unknown_group() for case in more]),
    ):
        print(f"{title}: {labelled_health.score(chosen, judged([case.object for case in chosen])[1])}")
