"""Counts the results in a folder: Meson's testlog.json files and JUnit XML.

Each cmocka case counts as a test. So does any other program, and a suite that ends badly by itself.
"""

import collections
import json
import pathlib
import re
import sys
from collections.abc import Iterator
from xml.etree import ElementTree

CASE = re.compile(r"^\[ RUN      \]", re.MULTILINE)
PASSED = re.compile(r"^\[       OK \]", re.MULTILINE)
SKIPPED = re.compile(r"^\[  SKIPPED \] (\w+)$", re.MULTILINE)


def meson_outcomes(path: pathlib.Path) -> Iterator[str]:
    for line in path.read_text().splitlines():
        test = json.loads(line)
        output = test.get("stdout", "") + test.get("stderr", "")
        cases, passed = len(CASE.findall(output)), len(PASSED.findall(output))
        skipped = len(set(SKIPPED.findall(output)))
        yield from ["passed"] * passed + ["skipped"] * skipped
        if test["result"] not in ("OK", "SKIP", "EXPECTEDFAIL"):
            yield from ["failed"] * max(1, cases - passed - skipped)
        elif cases == 0:
            yield "skipped" if test["result"] == "SKIP" else "passed"


def junit_outcomes(path: pathlib.Path) -> Iterator[str]:
    for case in ElementTree.parse(path).iter("testcase"):
        tags = {child.tag for child in case}
        yield (
            "failed"
            if tags & {"failure", "error"}
            else "skipped"
            if "skipped" in tags
            else "passed"
        )


def main() -> None:
    counts: collections.Counter[str] = collections.Counter()
    for path in pathlib.Path(sys.argv[1]).iterdir():
        counts.update(meson_outcomes(path) if path.suffix == ".json" else junit_outcomes(path))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")


if __name__ == "__main__":
    main()
