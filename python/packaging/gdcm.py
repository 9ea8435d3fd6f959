"""Builds GDCM for the wheel, from Debian's source.

conda-forge's GDCM needs a newer libstdc++ than manylinux_2_28 allows, and Debian's a newer glibc.
So the wheel's DICOM module links GDCM and the C++ library statically.
"""

import getpass
import os
import pathlib
import shlex
import shutil
import subprocess
import tempfile

# These stay shared, because the module replaces one function of each (jpeg_faults.c).
JPEG_LIBRARIES = ["gdcmjpeg8", "gdcmjpeg12", "gdcmjpeg16"]
NEEDED = ["gdcmDICT", "gdcmIOD", "gdcmDSED", "gdcmCommon", "gdcmuuid", *JPEG_LIBRARIES]
NEEDED += ["charls", "expat", ":libopenjp2.a", "z", "dl"]
LINK_FLAGS = "-static-libstdc++ -Wl,--exclude-libs,ALL"


def _fetch_source(work: pathlib.Path) -> pathlib.Path:
    """From the mirrors that this machine uses, without a change to apt's own lists."""
    line = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    command = ["apt-get", "indextargets", "--format", line, "Origin: Debian", "Component: main"]
    mirrors = set(subprocess.check_output(command, text=True).splitlines())
    (work / "sources.list").write_text("\n".join(sorted(mirrors)) + "\n")
    (work / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work,
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "gdcm"], cwd=work, check=True)
    (source,) = work.glob("gdcm-*/")
    return source


def install(environment: pathlib.Path) -> None:
    """Builds with the compilers that CC and CXX name, unless the environment has GDCM already."""
    libraries = environment / "lib"
    script = libraries / "libgdcmMSFF.so"  # tells the linker what else the static library needs
    if script.exists():
        return
    settings = {
        "CMAKE_INSTALL_PREFIX": environment,
        "CMAKE_PREFIX_PATH": environment,
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        # As in Debian's build, which the tests use, assertions stay on.
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_C_FLAGS": "-O2 -w",
        "CMAKE_CXX_FLAGS": "-O2 -w -ffunction-sections -fdata-sections",
        "CMAKE_INSTALL_MESSAGE": "NEVER",
        "LIBRARY_OUTPUT_PATH": libraries,
        "GDCM_BUILD_DOCBOOK_MANPAGES": "OFF",
        **{f"GDCM_USE_SYSTEM_{name}": "ON" for name in ["CHARLS", "EXPAT", "OPENJPEG", "ZLIB"]},
    }
    # GDCM includes these by the name that their folder had in CharLS 2.0.
    shutil.copytree(
        environment / "include/charls", environment / "include/CharLS", dirs_exist_ok=True
    )
    with tempfile.TemporaryDirectory() as work:
        source, build = _fetch_source(pathlib.Path(work)), pathlib.Path(work, "build")
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        for arguments in (
            ["-Wno-dev", "-GNinja", "-S", source, "-B", build, *definitions],
            ["--build", build, "--target", "gdcmMSFF"],
            ["--install", build, "--component", "Headers"],
        ):
            subprocess.run(["cmake", *map(str, arguments)], check=True)
    for name in JPEG_LIBRARIES:
        archive, shared = libraries / f"lib{name}.a", libraries / f"lib{name}.so"
        whole = ["-Wl,--whole-archive", str(archive), "-Wl,--no-whole-archive"]
        link = ["-shared", f"-Wl,-soname,{shared.name}", *whole, "-o", str(shared)]
        subprocess.run([*shlex.split(os.environ["CC"]), *link], check=True)
        archive.unlink()
    script.write_text(f"GROUP(libgdcmMSFF.a {' '.join(f'-l{name}' for name in NEEDED)})\n")
