"""The README's figures, from the findings of the reference results. `reference.py rebuild` writes them."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
FINDINGS = ROOT / "data/reference.json"
START, END = "<!-- scripts/reference.py writes from here -->\n", "<!-- to here -->\n"
WIDTH = 120
PEERS = ("speed", "speed-infer", "speed-random", "speed-heavy", "speed-adam")

Finding = dict[str, Any]


def figure(finding: Finding, role: str) -> str:
    return next((str(ratio["figure"]) for ratio in finding["ratios"] if ratio["role"] == role), "")


def row(finding: Finding) -> str:
    claim = finding["main_claims"][0]
    verdict = f"{claim['verdict'].replace('_', ' ').capitalize()} {claim['share']}".strip()
    # A claim on another pair of devices has its figure in neither column.
    is_apart = claim["figure"] and claim["figure"] != figure(finding, "paper_style")
    measured = f" Measured as claimed: {claim['figure']}." if is_apart else ""
    cells = [
        f"[{finding['title'].split(', ')[0]}](experiments/{finding['name']}.toml)",
        claim["says"],
        figure(finding, "paper_style"),
        figure(finding, "fair"),
        f"**{verdict}.** {claim['reason']}.{measured}",
    ]
    return f"| {' | '.join(cells)} |"


def lead(findings: list[Finding], side: str) -> str:
    """Over the better of PyTorch and JAX, from the least to the most."""
    ratios = [ratio for finding in findings if finding["name"] in PEERS for ratio in finding["ratios"]]
    ends = [end for ratio in ratios if ratio["role"] == "other" and side in ratio["device"] for end in ratio["range"]]
    return f"{min(ends):.2g}\N{EN DASH}{max(ends):.2g}\N{MULTIPLICATION SIGN}"


def section(answer: dict[str, Any], findings: list[Finding]) -> str:
    papers = [finding for finding in findings if finding["reruns_a_paper"]]
    synthetic = [finding["title"].split(", ")[0] for finding in papers if "synthetic" in finding["title"]]
    notes = (
        f"{answer['scope']} The table's ranges are over all of an experiment's cases. "
        f"These ran on synthetic data: {'; '.join(synthetic)}."
    )
    peers = (
        f"Apart from the papers, our tuned networks run {lead(findings, 'GPU')} as fast as the better of PyTorch and "
        f"JAX on the GPU, and {lead(findings, 'CPU')} on the CPU. [Performance](docs/performance.md) has each case."
    )
    table = ["| Experiment | The paper's main claim | Paper-style | Fair | Verdict, and why |", "|---|---|--:|--:|---|"]
    paragraphs = [
        filled(" ".join([f"**{answer['headline']}**", *answer["sentences"]])),
        "![Each paper's claimed speed-up beside the paper-style, fair and CPU-only ones](docs/overview.svg)",
        "\n".join(table + [row(finding) for finding in papers]),
        filled(notes),
        filled(peers),
    ]
    return "\n\n".join(paragraphs)


def filled(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False)


def with_blocks(page: Path, texts: list[str]) -> str:
    """The page, with a text in each of its marked places."""
    first, *rest = re.split(f"{START}.*?{END}", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    return first + "".join(f"{START}\n{text}\n\n{END}{after}" for text, after in zip(texts, rest, strict=True))


def updated() -> str:
    """The README as it should be."""
    findings = json.loads(FINDINGS.read_text(encoding="utf-8"))
    return with_blocks(README, [section(findings["answer"], findings["experiments"])])
