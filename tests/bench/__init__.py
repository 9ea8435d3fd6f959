"""The benchmarks behind docs/performance.md: `./dev bench`.

Each module in MODULES is one table on that page. It has:

- a docstring, whose first line is the table's heading and whose rest introduces it;
- ROWS, a dict from a short name to a function that takes a `measure.Bench` and records results;
- optionally CORES, which is ("one", "all") unless it says otherwise.

A module runs in a process of its own for each of its CORES, confined to those CPUs, with the peers'
thread counts set to match.
"""

MODULES = [
    "kernels",
    "calls",
    "sizes",
    "products",
    "regions",
    "way_back",
    "augmentation",
    "c_api",
    "scheduling",
    "preprocessing",
    "dicom",
    "sharing",
    "phases",
    "numerical",
    "layouts",
    "loader",
    "stores",
    "dropin",
    "pictures",
]
