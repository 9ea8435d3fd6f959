"""Tells meson.build about this Python: locate.py PREFIX LIBDIR PYTHON_DIR.

Prints the folder of Python.h, the package's folder, the way from there to LIBDIR, and the version.
"""

import os
import sys
import sysconfig

prefix, libdir, chosen = sys.argv[1:]
version = sysconfig.get_python_version()
# Debian's Python looks in dist-packages, under /usr and /usr/local only.
searched = [path for path in sys.path if path.startswith(f"{prefix}/lib") and "-packages" in path]
site = chosen or (searched[0] if searched else f"lib/python{version}/site-packages")
package = os.path.join(prefix, site, "corelane")

print(sysconfig.get_path("include"))
print(package)
print(os.path.relpath(os.path.join(prefix, libdir), package))
print(version)
