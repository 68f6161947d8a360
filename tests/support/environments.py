"""Other Python environments, made at no cost from links to some of our own distributions."""

import os
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def make_environment(folder, *names):
    """The interpreter of a new environment that has these distributions, and what they require."""
    venv.create(folder, symlinks=True)
    packages, wanted, seen = site_packages(folder), list(names), set()
    while wanted:
        found = metadata.distribution(wanted.pop())
        if found.name in seen:
            continue
        seen.add(found.name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(found.locate_file(top))
        required = map(Requirement, found.requires or ())
        wanted += [r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})]
    return folder / "bin" / "python"


def site_packages(folder):
    return Path(sysconfig.get_path("purelib", vars={"base": folder}))


def pretend_torch(packages, version, cuda=None):
    """Enough of a torch for its versions to be read."""
    (packages / "torch").mkdir(parents=True, exist_ok=True)
    (packages / "torch/__init__.py").write_text("raise SystemExit('it was imported')")
    fields = {"__version__": version, "cuda": cuda, "hip": None, "git_version": "ab12"}
    lines = (f"{name} = {value!r}\n" for name, value in fields.items())
    (packages / "torch/version.py").write_text("".join(lines))


# A thread of gloo's that is busy while Python finalizes aborts the process, in a few runs of 100.
_ABORT_ON_GLOO = """
import atexit, os, pathlib

@atexit.register
def abort_if_gloo_lives():
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    if any("gloo" in name for name in names):
        print("gloo's threads outlive Python", flush=True)
        os.abort()
"""


def abort_if_gloo_outlives_python(folder, monkeypatch):
    """Makes that chance a certainty, in each Python process that is started from now on.

    Another environment does not get our PYTHONPATH, so `folder` must be its site-packages.
    """
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(_ABORT_ON_GLOO)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
