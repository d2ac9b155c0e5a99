"""A script that ties its process group to the parent, confines itself, and becomes the program.

Its arguments are its settings as JSON, and then the program's. It imports nothing of reflectfsm.
"""

import ctypes
import errno
import json
import os
import signal
import sys
from contextlib import suppress

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _PRIVATE, _RECURSIVE, _READ_ONLY = 0x1000, 0x40000, 0x8000, 1
_MOUNT_SETATTR, _AT_CWD = 442, -100  # the same on every architecture


def die_with_parent(lifeline: int) -> None:
    """The parent holds the pipe's other end, which closes however it dies."""
    if (child := os.fork()) == 0:
        if os.fork() == 0:  # a grandchild, so that the program never waits for it
            os.closerange(0, 3)
            os.read(lifeline, 1)
            os.killpg(0, signal.SIGKILL)
        os._exit(0)
    os.waitpid(child, 0)
    os.close(lifeline)


def mount_read_only(scratch: str) -> list[str]:
    """Landlock does not govern a file's mode, owner or times. Read-only mounts do, where allowed.

    Gives the folders that are the program's own.
    """
    libc, uid, gid = ctypes.CDLL(None), os.getuid(), os.getgid()

    def change(path: str, flags: int, add: int = 0, remove: int = 0, propagation: int = 0) -> bool:
        attributes = (ctypes.c_uint64 * 4)(add, remove, propagation, 0)
        size = ctypes.c_size_t(ctypes.sizeof(attributes))
        return not libc.syscall(_MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, attributes, size)

    if libc.unshare(_NEW_MOUNTS):
        if libc.unshare(_NEW_USERS | _NEW_MOUNTS):
            return [scratch]
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, line in maps.items():
            with suppress(OSError), open(f"/proc/self/{name}", "w") as file:
                file.write(line)
    own = os.fsencode(scratch)
    if not change("/", _RECURSIVE, propagation=_PRIVATE) or libc.mount(own, own, None, _BIND, None):
        return [scratch]
    change("/", _RECURSIVE, add=_READ_ONLY)
    change(scratch, 0, remove=_READ_ONLY)
    os.chdir(scratch)
    has_memory = not libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)  # for multiprocessing
    return [scratch, "/dev/shm"] if has_memory else [scratch]


def landlock(writable: list[str], readable: list[str]) -> None:
    from py_landlock import AccessFs, Landlock

    rules, read = Landlock(strict=False), AccessFs.READ_FILE | AccessFs.EXECUTE
    rules.add_path_rule(*writable, access=~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK))
    rules.add_path_rule(os.devnull, access=read | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
    for path in filter(os.path.exists, readable):
        rules.add_path_rule(path, access=read | AccessFs.READ_DIR if os.path.isdir(path) else read)
    rules.apply()


def seccomp() -> None:
    """Landlock leaves UDP and the sockets of Docker, ssh-agent and the like within reach."""
    import pyseccomp

    calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in ("socket", "connect", "io_uring_setup", "truncate", "keyctl", _MOUNT_SETATTR):
        calls.add_rule(pyseccomp.ERRNO(errno.EACCES), name)
    for name in ("setsid", "setpgid"):  # they seem to work, and nothing leaves the group
        calls.add_rule(pyseccomp.ERRNO(0), name)
    calls.load()


def main(settings: str, *argv: str) -> None:
    given = json.loads(settings)
    die_with_parent(given["lifeline"])
    if "readable" in given:
        sys.path += given["imports"]
        writable = mount_read_only(os.getcwd())
        import pyseccomp  # noqa: F401 (it must be read while it can be)

        landlock(writable, given["readable"])
        seccomp()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"{argv[0]} cannot be run: {error.strerror}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
