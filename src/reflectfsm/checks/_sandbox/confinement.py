"""What a confined program may read, which variables it sees, and the system's means for that."""

import json
import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from glob import glob
from pathlib import Path
from typing import Literal

Means = Literal["landlock", "bubblewrap", "seatbelt"]

_VARIABLES = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "PATHEXT", "COMSPEC")
# Not all of /usr, /opt or /etc, where applications and their secrets are put too.
_INSTALLED = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include")
_SYSTEM = """
    /usr/share /usr/local/share /usr/local/go /nix/store
    /etc/ld.so.* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime
    /etc/os-release /etc/mime.types /etc/ssl/certs /etc/ssl/openssl.cnf /etc/fonts /etc/python3*
    /etc/java* /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo
    /sys/devices/system/cpu
    /System/Library /Library/Frameworks /Library/Developer /private/var/db/dyld
    /private/var/db/timezone /opt/homebrew/Cellar /opt/homebrew/opt /usr/local/Cellar
""".split()  # noqa: SIM905
_SEATBELT = """(version 1) (deny default) (import "system.sb") (deny network*)
(allow process-exec process-fork sysctl-read file-read-metadata) (allow signal (target pgrp))
(allow file-read* {readable}) (allow file-read* file-write* (subpath {scratch}))"""


def environment(scratch: Path, own: Mapping[str, str], *, confined: bool) -> dict[str, str]:
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    scripts = sysconfig.get_path("scripts")
    folders = [*os.get_exec_path(), scripts]
    if confined:  # pyenv's shims and the like need the user's home
        folders = [scripts if Path(folder).name == "shims" else folder for folder in folders]
    env["PATH"] = os.pathsep.join(folders)
    env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    env["HOME"] = str(scratch) if confined else os.path.expanduser("~")
    return env | {"PYTHONUSERBASE": site.getuserbase(), "PYTHONUNBUFFERED": "1", **own}


def readable(program: str, own: Sequence[str]) -> list[str]:
    """The system's files, those of our interpreter and of the program's, and the user's `own`."""
    homes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix, *_homes(Path(program))}
    paths = [os.path.join(home, name) for home in sorted(homes) for name in _INSTALLED]
    paths += [os.path.join(home, "pyvenv.cfg") for home in homes]
    paths += [match for pattern in _SYSTEM for match in glob(pattern)]
    paths += [site.getusersitepackages(), program, *own]
    return [path for path in paths if os.path.exists(path)]


def within(paths: Sequence[str], search_path: str) -> str:
    """`PATH` without the folders that cannot be read, whose programs would hide others."""
    folders = map(Path, search_path.split(os.pathsep))
    return os.pathsep.join(str(f) for f in folders if any(map(f.is_relative_to, paths)))


def _homes(program: Path) -> Iterator[str]:
    """Where it is installed, and the Python that its environment links to."""
    files = [program, program.resolve(), program.with_name("python")]
    while files[-1].is_symlink() and files[-1].exists():
        files.append(Path(os.path.normpath(files[-1].parent / files[-1].readlink())))
    for file in files:
        if file.parent.name == "bin":
            yield str(file.parent.parent)


def wrapper(means: Means | None, scratch: Path, paths: Sequence[str]) -> list[str]:
    """What stands before the program's own arguments. Landlock is applied by the launcher."""
    if means == "seatbelt":
        real = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        places = " ".join(f"(subpath {path})" for path in real)
        profile = _SEATBELT.format(readable=places, scratch=json.dumps(str(scratch)))
        return ["/usr/bin/sandbox-exec", "-p", profile]
    if means == "bubblewrap":
        bwrap = shutil.which("bwrap") or "bwrap"
        outermost = (p for p in paths if not any(p.startswith(f"{other}/") for other in paths))
        mounts = [word for path in outermost for word in ("--ro-bind", path, path)]
        own = ["--proc", "/proc", "--dev", "/dev", "--bind", str(scratch), str(scratch)]
        return [bwrap, "--unshare-all", "--cap-drop", "ALL", *mounts, *own, "--remount-ro", "/"]
    return []
