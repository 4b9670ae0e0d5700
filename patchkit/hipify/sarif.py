"""Findings as a SARIF 2.1.0 log, which code scanning services and editors read."""

import os
from collections.abc import Sequence
from urllib.parse import quote

from patchkit.hipify.findings import Finding, kinds


def sarif_log(findings: Sequence[Finding], version: str) -> dict[str, object]:
    rules = [
        {"id": code, "help": {"text": advice}, "defaultConfiguration": {"level": level}}
        for code, (level, advice) in kinds().items()
    ]
    run = {
        "tool": {"driver": {"name": "patchkit", "version": version, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in findings],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _result(finding: Finding) -> dict[str, object]:
    scheme = "file://" if finding.path.startswith("/") else ""
    location = {
        "artifactLocation": {"uri": scheme + quote(os.fsencode(finding.path))},
        "region": {"startLine": finding.line, "startColumn": finding.column},
    }
    return {
        "ruleId": finding.code,
        "level": finding.level,
        "message": {"text": f"{finding.message}. {finding.advice}"},
        "locations": [{"physicalLocation": location}],
    }
