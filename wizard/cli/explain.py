"""`explain CODE`: the long text of a finding's code."""

import argparse

from rankwizard.cli.output import Printer, print_json
from rankwizard.errors import InputError
from rankwizard.findings import code_texts, make_finding
from rankwizard.job.yaml_nodes import nearest


async def explain(arguments: argparse.Namespace) -> int:
    texts = code_texts()
    code = arguments.code.strip("[]` ").lower().replace("_", "-")
    if code not in texts:
        raise InputError(f"{arguments.code!r} is not a finding's code. The nearest is {nearest(code, texts)}.")
    text = texts[code]
    if arguments.json:
        print_json({"findings": [make_finding(code, text.what).to_json()]})
    else:
        print(f"{code} ({text.topic}; usually {text.severity.value})\n")
        Printer(as_json=False).show_sections({"What": [text.what], "Effect": [text.impact], "Fix": [text.fix]})
    return 0
