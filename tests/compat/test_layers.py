"""Each folder uses only those below it, and a host program gets none of the helpers' libraries."""

import pathlib
import re
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PUBLIC_HEADERS = {path.name: path for path in ROOT.glob("*/include/*.h")}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)

USES = {
    "proto": [],
    "kernels": ["proto"],
    "scheduler": ["proto"],
    "client": ["proto"],
    "worker": ["kernels", "proto"],
    "cli": ["client/include", "proto/include", "proto/os.h", "proto/suggest.h"],
    "python": ["client/include", "client/private", "proto/include", "proto/os.h"],
    "examples": ["client/include", "kernels/include", "proto/include"],
}


def includes(folder):
    """Each source in the folder, with each name that it includes."""
    sources = sorted((ROOT / folder).rglob("*.[ch]"))
    assert sources
    return [(source, name) for source in sources for name in INCLUDE.findall(source.read_text())]


def our_file(source, name):
    places = [source.parent / name, ROOT / name, PUBLIC_HEADERS.get(name)]
    return next((place.resolve() for place in places if place and place.is_file()), None)


@pytest.mark.parametrize("folder", USES)
def test_includes_run_one_way(folder):
    allowed = [ROOT / place for place in [folder, *USES[folder]]]
    wrong = [
        f"{source.relative_to(ROOT)} includes {name}"
        for source, name in includes(folder)
        if (file := our_file(source, name)) and not any(map(file.is_relative_to, allowed))
    ]
    assert wrong == []


LINUX_ONLY = re.compile(
    r"""
    <(?:linux/|asm/|link\.h|malloc\.h|hwloc/(?:glibc|linux))
    | <sys/(?:syscall|prctl|epoll|\w+fd|inotify|sendfile|sysinfo|auxv|random|vfs|statfs|xattr)\.h
    | ["'](?:/proc|proc/|/sys/|/dev/shm)
    | \b(?:memfd_create|mremap|fallocate|prctl|syscall|eventfd\w*|gettid|getrandom|getauxval|statx
        | close_range|renameat2|copy_file_range|sync_file_range|syncfs|splice|prlimit|mallopt
        | malloc_trim|dl_iterate_phdr|sched_[gs]etaffinity|sched_getcpu|accept4|pipe2
        | (?:epoll|pidfd)_\w+|\w+_np)\(
    | \b(?:cpu_set_t|ucred|SO_PEERCRED|O_TMPFILE|O_PATH|O_DIRECT|O_NOATIME|MAP_POPULATE|POLLRDHUP
        | SOCK_CLOEXEC|SOCK_NONBLOCK|MSG_CMSG_CLOEXEC
        | RUSAGE_THREAD|F_[GS]ETPIPE_SZ|(?:MADV|MFD|F_SEAL|F_OFD|FUTEX|PR_[GS]ET)_\w+)\b
    """,
    re.VERBOSE,
)
# The doctor's probe runs in the user's Python, which need not have the package.
KNOW_THE_SYSTEM = [
    "proto/linux",
    "proto/darwin",
    "python/corelane/_os.py",
    "cli/machine/doctor/probe.py",
]


def test_only_the_back_end_names_what_only_linux_has():
    found = {
        str(source.relative_to(ROOT)): names
        for folder in USES
        for pattern in ("*.[ch]", "*.py")
        for source in (ROOT / folder).rglob(pattern)
        if (names := LINUX_ONLY.findall(source.read_text()))
    }
    for place in KNOW_THE_SYSTEM:
        assert any(path.startswith(place) for path in found)
    assert {k: v for k, v in found.items() if not k.startswith(tuple(KNOW_THE_SYSTEM))} == {}


def reached_by_includes(source, found):
    for name in INCLUDE.findall(source.read_text()):
        if (file := our_file(source, name)) and file not in found:
            found.add(file)
            reached_by_includes(file, found)
    return found


def test_a_built_in_operation_sees_the_worker_only_as_a_plugin_does():
    defines = re.compile(r"^const corelane_operation op_\w+ =", re.MULTILINE)
    files = [path for path in ROOT.glob("kernels/*/*.c") if defines.search(path.read_text())]
    assert {"clamp.c", "flip.c", "zoom.c"} <= {path.name for path in files}
    private = {ROOT / "kernels/step.h", *(ROOT / "worker").rglob("*.h")}
    assert [path.name for path in files if reached_by_includes(path, set()) & private] == []


def symbols(path, *flags):
    command = ["nm", "--just-symbols", *flags, path]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def test_the_schedulers_core_calls_no_io_clock_or_thread(build):
    called = symbols(build / "scheduler/libcore.a", "--undefined-only")
    impure = re.compile(
        r"(uv|hwloc|pthread|clock|os)_\w+|time|read|write|poll|(open|mmap)(64)?|kill"
    )
    assert "free" in called
    assert list(filter(impure.fullmatch, called)) == []


def helper_libraries(path):
    listing = subprocess.run(["ldd", path], check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"^\s*lib\w*?(blas|lapack|uv|hwloc|gomp)", listing, re.MULTILINE))


def test_only_the_helper_programs_load_openblas_libuv_and_hwloc(build):
    for host in "client/libcorelane.so", "cli/corelane", "python/corelane/_native.abi3.so":
        assert helper_libraries(build / host) == set()
    assert helper_libraries(build / "scheduler/corelane-coordinator") == {"uv", "hwloc"}
    assert "blas" in helper_libraries(build / "worker/corelane-worker")
