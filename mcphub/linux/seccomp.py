"""A system call filter for what Landlock leaves out: sockets, file metadata, other processes."""

import ctypes
import errno
import os
import struct

from mcphub.linux.syscalls import prctl

# Per machine: its audit architecture, and its column in the tables below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_Calls = dict[str, tuple[int, int | None]]

# fmt: off
_ALWAYS: _Calls = {
    "io_uring_setup": (425, 425),  # Its requests would bypass this filter.
    "ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438), "perf_event_open": (298, 241), "bpf": (321, 280),
    "unshare": (272, 97), "setns": (308, 268),
    "keyctl": (250, 219), "add_key": (248, 217), "request_key": (249, 218),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "semget": (64, 190), "semop": (65, 193), "semtimedop": (220, 192), "semctl": (66, 191),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "setpriority": (141, 140), "ioprio_set": (251, 30),
    # Children stay in the process group, so that they end with it.
    "setsid": (112, 157), "setpgid": (109, 154),
}
_METADATA: _Calls = {
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466), "file_setattr": (469, 469), "truncate": (76, 45),
    "getxattr": (191, 8), "lgetxattr": (192, 9), "getxattrat": (464, 464),
}
_ONLY_ON_ITSELF: _Calls = {
    "prlimit64": (302, 261), "sched_setaffinity": (203, 122), "sched_setscheduler": (144, 119),
    "sched_setparam": (142, 118), "sched_setattr": (314, 274),
}
# fmt: on
_MEMFD: _Calls = {"memfd_create": (319, 279)}  # A program in memory has no path to refuse.
_SOCKET, _SOCKETPAIR, _IOCTL = (41, 198), (53, 199), (16, 29)
_INTERNET = (2, 10, 16)  # IPv4, IPv6, and netlink, which name lookups use.
_STREAM = (1, 1 | 0x800, 1 | 0x80000, 1 | 0x80800)  # With and without NONBLOCK and CLOEXEC.
_CHATTR = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR.

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_X32_CALLS = 0x40000000
_GET_SECCOMP, _SET_SECCOMP, _NO_NEW_PRIVILEGES, _FILTER_MODE = 21, 22, 38, 2


def available() -> bool:
    if os.uname().machine not in _MACHINES or struct.calcsize("P") != 8:
        return False
    try:
        prctl(_GET_SECCOMP)
    except OSError:
        return False
    return True


def install(*, network: bool, programs: bool) -> None:
    """Filter the calling thread and all that it starts. Each flag allows one more thing."""
    architecture, column = _MACHINES[os.uname().machine]
    refused = _ALWAYS | _METADATA | ({} if programs else _MEMFD)
    program = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, architecture, 1),
        _step(_RETURN, _REFUSE),
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32_CALLS, 0, 1),
        _step(_RETURN, _REFUSE),
    ]
    for numbers in refused.values():
        program += _when(numbers[column], [_step(_RETURN, _REFUSE)])
    for numbers in _ONLY_ON_ITSELF.values():
        program += _when(numbers[column], _by_argument(0, (0,), _ALLOW, _REFUSE))
    families = _INTERNET if network else ()
    program += _when(_SOCKET[column], _by_argument(0, families, _ALLOW, _REFUSE))
    # Event loops need a stream pair. One end of a datagram pair could reach any local socket.
    program += _when(_SOCKETPAIR[column], _by_argument(1, _STREAM, _ALLOW, _REFUSE))
    program += _when(_IOCTL[column], _by_argument(1, _CHATTR, _REFUSE, _ALLOW))
    program.append(_step(_RETURN, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    prctl(_NO_NEW_PRIVILEGES, 1)
    prctl(_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(header))


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _when(number: int | None, body: list[bytes]) -> list[bytes]:
    return [] if number is None else [_step(_IF_EQUAL, number, 0, len(body)), *body]


def _by_argument(index: int, values: tuple[int, ...], then: int, otherwise: int) -> list[bytes]:
    tests = [_step(_IF_EQUAL, value, len(values) - at) for at, value in enumerate(values)]
    load = _step(_LOAD, _ARGUMENTS + 8 * index)
    return [load, *tests, _step(_RETURN, otherwise), _step(_RETURN, then)]
