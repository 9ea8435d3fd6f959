"""The `corelane` that pip puts on the PATH. It becomes the real one, and imports no NumPy."""

import importlib.util
import os
import signal
import sys

spec = importlib.util.find_spec("corelane")
if spec is None or spec.origin is None:
    sys.exit(f"corelane: the package is not installed for {sys.executable}")
program = os.path.join(os.path.dirname(spec.origin), "prefix", "bin", "corelane")

# Python ignores these two, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
