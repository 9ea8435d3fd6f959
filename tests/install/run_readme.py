"""Runs the README's shell and Python examples in this folder, on the installed corelane.

Those that import PyTorch or MONAI run only with --with-peers.
"""

import pathlib
import sys

import test_examples as examples

import corelane

assert pathlib.Path(corelane.__file__).is_relative_to(sys.prefix), corelane.__file__

with_peers = "--with-peers" in sys.argv
namespace = {"__name__": "__main__"}
count = 0
for block in examples.blocks(examples.ROOT / "README.md"):
    if block.file:
        pathlib.Path(block.file).write_text(block.code)
    elif block.language == "sh":
        examples.run_shell(block, block.code)
        count += 1
    elif block.language == "python" and (with_peers or not examples.needs_peers(block)):
        examples.run_python(block, namespace)
        count += 1
assert count, "the README has no examples"
print(f"{count} of the README's examples work")
