"""Custom resources whose health people have labelled, and how well the judge agrees with them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

LABEL_OF_A_STATE = {
    "ready": "Healthy",
    "succeeded": "Healthy",
    "progressing": "Progressing",
    "terminating": "Progressing",
    "degraded": "Degraded",
    "failed": "Degraded",
    "suspended": "Suspended",
}


@dataclass(frozen=True)
class Case:
    group: str
    label: str
    object: dict[str, Any]

    def of_an_unknown_group(self) -> "Case":
        return replace(self, object={**self.object, "apiVersion": f"{self.group}.test/v1"})


def load(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(map(json.loads, path.read_text().splitlines())):
        whole = {"apiVersion": f"{line['group']}/v1", "kind": line["kind"], **line["object"]}
        whole["metadata"] = {**(whole.get("metadata") or {}), "name": f"case-{number}"}
        cases.append(Case(line["group"], line["expected"], whole))
    return cases


def score(cases: list[Case], states: list[str]) -> str:
    pairs = [(case.label, LABEL_OF_A_STATE[state]) for case, state in zip(cases, states, strict=True)]

    def called_healthy(*labels: str) -> float:
        answers = [answer for label, answer in pairs if label in labels]
        return answers.count("Healthy") / len(answers)

    agreement = sum(label == answer for label, answer in pairs) / len(pairs)
    return (
        f"{len(pairs)} cases, agreement {agreement:.1%}, "
        f"false healthy {called_healthy('Degraded', 'Progressing'):.1%}, healthy recognised {called_healthy('Healthy'):.1%}"
    )
