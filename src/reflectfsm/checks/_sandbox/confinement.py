"""Decides what a confined program may read and which environment variables it sees."""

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

# The ways to confine a program, in order of preference. Seatbelt is that of macOS.
Backend = Literal["landlock", "bubblewrap", "seatbelt"]

_VARIABLES = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "PATHEXT", "COMSPEC")
# Only parts of /usr, /opt and /etc are readable, since applications keep secrets there too.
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
(allow file-read* {readable_paths}) (allow file-read* file-write* (subpath {scratch}))"""


def environment(scratch: Path, extra: Mapping[str, str], *, confined: bool) -> dict[str, str]:
    """Return the program's environment: a few of this process's variables, and `extra`."""
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    scripts = sysconfig.get_path("scripts")
    folders = [*os.get_exec_path(), scripts]
    if confined:  # Shims such as pyenv's need the user's home folder, which cannot be read.
        folders = [scripts if Path(folder).name == "shims" else folder for folder in folders]
    env["PATH"] = os.pathsep.join(folders)
    env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    env["HOME"] = str(scratch) if confined else os.path.expanduser("~")
    return env | {"PYTHONUSERBASE": site.getuserbase(), "PYTHONUNBUFFERED": "1", **extra}


def readable_paths(program: str, extra: Sequence[str]) -> list[str]:
    """Return what a program may read: system files, Python, its own installation and `extra`."""
    prefixes = {
        "/",
        "/usr",
        "/usr/local",
        sys.prefix,
        sys.base_prefix,
        *_install_prefixes(Path(program)),
    }
    paths = [os.path.join(prefix, name) for prefix in sorted(prefixes) for name in _INSTALLED]
    paths += [os.path.join(prefix, "pyvenv.cfg") for prefix in prefixes]
    paths += [match for pattern in _SYSTEM for match in glob(pattern)]
    paths += [site.getusersitepackages(), program, *extra]
    return [path for path in paths if os.path.exists(path)]


def restrict_search_path(paths: Sequence[str], search_path: str) -> str:
    """Return `PATH` without the folders outside `paths`, whose programs would shadow others."""
    folders = map(Path, search_path.split(os.pathsep))
    return os.pathsep.join(
        str(folder) for folder in folders if any(map(folder.is_relative_to, paths))
    )


def _install_prefixes(program: Path) -> Iterator[str]:
    """Yield where a program is installed, and where the Python of its environment is."""
    files = [program, program.resolve(), program.with_name("python")]
    while files[-1].is_symlink() and files[-1].exists():
        files.append(Path(os.path.normpath(files[-1].parent / files[-1].readlink())))
    for file in files:
        if file.parent.name == "bin":
            yield str(file.parent.parent)


def wrapper_command(backend: Backend | None, scratch: Path, paths: Sequence[str]) -> list[str]:
    """Return the arguments that go before the program's. Landlock needs none."""
    if backend == "seatbelt":
        real = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        rules = " ".join(f"(subpath {path})" for path in real)
        profile = _SEATBELT.format(readable_paths=rules, scratch=json.dumps(str(scratch)))
        return ["/usr/bin/sandbox-exec", "-p", profile]
    if backend == "bubblewrap":
        bwrap = shutil.which("bwrap") or "bwrap"
        outermost = (
            path for path in paths if not any(path.startswith(f"{other}/") for other in paths)
        )
        mounts = [word for path in outermost for word in ("--ro-bind", path, path)]
        private = ["--proc", "/proc", "--dev", "/dev", "--bind", str(scratch), str(scratch)]
        return [bwrap, "--unshare-all", "--cap-drop", "ALL", *mounts, *private, "--remount-ro", "/"]
    return []
