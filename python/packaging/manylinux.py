"""Makes the wheel and the archive that hold every library they need: manylinux.py FOLDER.

`./dev wheel` runs this with the Python of a conda-forge environment, whose compiler and libraries
it builds with. The archive is the same prefix that the wheel carries.
"""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile

import backend
import bundle
import gdcm
import licences

ENVIRONMENT = pathlib.Path(sys.prefix)
GLIBC_MINOR = 28
MAX_BYTES = 100_000_000


def borrow_from_debian() -> None:
    """conda-forge has neither libcsv nor Random123. Debian's libcsv needs no recent glibc."""
    shutil.copytree("/usr/include/Random123", ENVIRONMENT / "include/Random123", dirs_exist_ok=True)
    shutil.copy2("/usr/include/csv.h", ENVIRONMENT / "include")
    for library in pathlib.Path("/usr/lib/x86_64-linux-gnu").glob("libcsv.so*"):
        shutil.copy2(library, ENVIRONMENT / "lib")


def select_compiler() -> None:
    """Replaces the caller's flags too, since one such as -march=native would spoil the wheel."""
    ccache = "ccache " if shutil.which("ccache") else ""
    tools, libraries = ENVIRONMENT / "bin", ENVIRONMENT / "lib"
    for name in "CFLAGS", "CXXFLAGS", "CPATH", "LIBRARY_PATH", "PKG_CONFIG_PATH":
        os.environ.pop(name, None)
    os.environ.update(
        PATH=f"{tools}:{os.environ['PATH']}",
        CC=f"{ccache}{tools}/x86_64-conda-linux-gnu-gcc",
        CXX=f"{ccache}{tools}/x86_64-conda-linux-gnu-g++",
        CPPFLAGS=f"-isystem {ENVIRONMENT}/include",
        LDFLAGS=f"-L{libraries} -Wl,-rpath-link,{libraries} -Wl,-rpath,{libraries}",
        PKG_CONFIG_LIBDIR=f"{libraries}/pkgconfig:{ENVIRONMENT}/share/pkgconfig",
    )


def write_archive(prefix: pathlib.Path, folder: pathlib.Path) -> None:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    name = f"corelane-{backend.version()}-linux-x86_64"
    with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(prefix, name, filter=without_owner)


def check_tag(wheel: pathlib.Path) -> None:
    """auditwheel names the oldest system whose libraries have every symbol that the wheel needs."""
    verdict = subprocess.check_output(["auditwheel", "show", wheel], text=True)
    oldest = re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_', verdict)
    if not oldest or int(oldest[1]) > GLIBC_MINOR:
        sys.exit(f"the wheel would not run on manylinux_2_{GLIBC_MINOR}:\n{verdict}")


def main(destination: pathlib.Path) -> None:
    borrow_from_debian()
    select_compiler()
    gdcm.install(ENVIRONMENT)
    with tempfile.TemporaryDirectory() as work:
        site, finished = pathlib.Path(work, "site"), pathlib.Path(work, "finished")
        prefix = site / "corelane/prefix"
        options = ["-Dauto_features=enabled", f"-Dgdcm_roots={ENVIRONMENT}"]
        options += [f"-Dcpp_link_args={os.environ['LDFLAGS']} {gdcm.LINK_FLAGS}"]
        backend.install(site, options)
        bundled = bundle.add_libraries(site, ENVIRONMENT / "lib", prefix / "lib/corelane/bundled")
        licences.collect(ENVIRONMENT, bundled, prefix / "share/licenses/corelane")

        finished.mkdir()
        write_archive(prefix, finished)
        check_tag(backend.write_wheel(site, finished, f"manylinux_2_{GLIBC_MINOR}_x86_64"))
        destination.mkdir(exist_ok=True)
        for path in sorted(finished.iterdir()):
            size = path.stat().st_size
            if size > MAX_BYTES:
                sys.exit(f"{path.name} has {size:,} bytes, and the limit is {MAX_BYTES:,}")
            print(f"{shutil.move(path, destination / path.name)}: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
