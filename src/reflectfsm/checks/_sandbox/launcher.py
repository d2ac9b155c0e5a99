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

# These are Linux's constants, which are the same on every architecture.
_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_BIND = 0x1000
_MS_PRIVATE = 0x40000
_AT_RECURSIVE = 0x8000
_AT_FDCWD = -100
_MOUNT_ATTR_RDONLY = 1
_MOUNT_SETATTR = 442  # The number of the system call.


def die_with_parent(lifeline: int) -> None:
    """Start a watcher that kills this process group when the parent process ends.

    `lifeline` is the reading end of a pipe. The parent holds the other end, which closes however
    the parent ends.
    """
    child = os.fork()
    if child == 0:
        if os.fork() == 0:  # The watcher is a grandchild, so the program never waits for it.
            os.closerange(0, 3)
            os.read(lifeline, 1)
            os.killpg(0, signal.SIGKILL)
        os._exit(0)
    os.waitpid(child, 0)
    os.close(lifeline)


def mount_read_only(scratch: str) -> list[str]:
    """Make all mounts read-only where the system allows it, and return the writable folders.

    Landlock does not protect a file's mode, owner or times, but a read-only mount does.
    """
    libc = ctypes.CDLL(None)
    uid = os.getuid()
    gid = os.getgid()

    def set_attributes(
        path: str, flags: int, add: int = 0, remove: int = 0, propagation: int = 0
    ) -> bool:
        attributes = (ctypes.c_uint64 * 4)(add, remove, propagation, 0)
        size = ctypes.c_size_t(ctypes.sizeof(attributes))
        return not libc.syscall(
            _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, attributes, size
        )

    # Functions of libc return 0 on success. Without privileges, a user namespace is needed too.
    if libc.unshare(_CLONE_NEWNS):
        if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
            return [scratch]
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, line in maps.items():
            with suppress(OSError), open(f"/proc/self/{name}", "w") as file:
                file.write(line)
    scratch_path = os.fsencode(scratch)
    if not set_attributes("/", _AT_RECURSIVE, propagation=_MS_PRIVATE) or libc.mount(
        scratch_path, scratch_path, None, _MS_BIND, None
    ):
        return [scratch]
    set_attributes("/", _AT_RECURSIVE, add=_MOUNT_ATTR_RDONLY)
    set_attributes(scratch, 0, remove=_MOUNT_ATTR_RDONLY)
    os.chdir(scratch)
    # The multiprocessing module needs a writable /dev/shm.
    has_shared_memory = not libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
    return [scratch, "/dev/shm"] if has_shared_memory else [scratch]


def apply_landlock(writable: list[str], readable_paths: list[str]) -> None:
    """Limit this process and its children to the given files and folders."""
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False)
    read = AccessFs.READ_FILE | AccessFs.EXECUTE
    rules.add_path_rule(*writable, access=~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK))
    rules.add_path_rule(os.devnull, access=read | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
    for path in filter(os.path.exists, readable_paths):
        rules.add_path_rule(path, access=read | AccessFs.READ_DIR if os.path.isdir(path) else read)
    rules.apply()


def apply_seccomp() -> None:
    """Block the system calls that Landlock leaves open.

    Landlock does not cover UDP, or the sockets of programs such as Docker and ssh-agent.
    """
    import pyseccomp

    syscalls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in ("socket", "connect", "io_uring_setup", "truncate", "keyctl", _MOUNT_SETATTR):
        syscalls.add_rule(pyseccomp.ERRNO(errno.EACCES), name)
    for name in ("setsid", "setpgid"):  # They report success, but nothing leaves the group.
        syscalls.add_rule(pyseccomp.ERRNO(0), name)
    syscalls.load()


def main(settings_json: str, *argv: str) -> None:
    """Apply the settings, and replace this process with the program in `argv`."""
    settings = json.loads(settings_json)
    die_with_parent(settings["lifeline"])
    if "readable" in settings:
        sys.path += settings["imports"]
        writable = mount_read_only(os.getcwd())
        import pyseccomp  # noqa: F401 (Landlock would block this import later.)

        apply_landlock(writable, settings["readable"])
        apply_seccomp()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"{argv[0]} cannot be run: {error.strerror}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
