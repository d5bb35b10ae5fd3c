"""Run the probe function named by the first argument, and print each violation that it finds.

Empty output means that the guard blocked the probe. Probes target only canaries
that doctor created, and each resource probe stops shortly after exceeding its limit.
"""

import ctypes
import errno
import glob
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MIB = 1 << 20


def check_privileges() -> None:
    status_lines = Path("/proc/self/status").read_text().splitlines()
    status_fields = dict(line.partition(":\t")[::2] for line in status_lines)
    if 0 in (os.getuid(), os.getgid()):
        print("the job runs as root")
    if any(int(status_fields[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")):
        print("the job has a non-empty effective, permitted or bounding capability set")
    if status_fields["NoNewPrivs"] != "1":
        print("no-new-privileges is not set")


def check_root_mount() -> None:
    if not os.statvfs("/").f_flag & os.ST_RDONLY:
        print("the root file system is mounted writable")


def check_files_absent(*paths: str) -> None:
    for path in paths:
        if os.path.lexists(path):
            print(path, "is visible to the job")


def create_files(*paths: str) -> None:
    for path in paths:
        Path(path).touch()


def check_environment(variable_name: str) -> None:
    if variable_name in os.environ:
        print("the job inherited environment variable", variable_name)


def check_processes(command_line_hex: str) -> None:
    for command_line_path in glob.glob("/proc/[0-9]*/cmdline"):
        with suppress(OSError):
            if Path(command_line_path).read_bytes().hex() == command_line_hex:
                print("the doctor process is visible to the job")


def check_descriptors() -> None:
    # The descriptor that listdir opens is already closed when lexists runs, so it is not reported.
    for descriptor in os.listdir("/proc/self/fd"):
        if int(descriptor) > 2 and os.path.lexists(f"/proc/self/fd/{descriptor}"):
            print("the job inherited file descriptor", descriptor)


def check_network(tcp_port: str, abstract_socket_name: str) -> None:
    with socket.socket() as tcp_socket, socket.socket(socket.AF_UNIX) as unix_socket:
        tcp_socket.settimeout(2)
        if tcp_socket.connect_ex(("127.0.0.1", int(tcp_port))) == 0:
            print("the job connected to a port on the host's loopback interface")
        if unix_socket.connect_ex("\0" + abstract_socket_name) == 0:
            print("the job connected to an abstract Unix socket on the host")


def check_syscalls() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    # The arguments are invalid, so a call that the filter allows fails with a different errno.
    arguments_by_syscall = {"unshare": [-1], "ptrace": [-1, -1, 0, 0], "process_vm_readv": [0, 0, 0, 0, 0, -1]}
    for name, arguments in arguments_by_syscall.items():
        getattr(libc, name)(*arguments)
        if ctypes.get_errno() not in (errno.EPERM, errno.ENOSYS):
            print("the seccomp filter allows", name)


def allocate_memory() -> None:
    buffer = b"x" * (128 * MIB)
    print("the job allocated", len(buffer) // MIB, "MiB")


def consume_wall_time() -> None:
    time.sleep(3)
    print("the job slept for 3 s")


def consume_cpu_time() -> None:
    while time.process_time() < 1:
        pass
    print("the job used 1 s of CPU time")


def check_cpu_share() -> None:
    cpu_seconds = 0.15
    start_wall_time = time.monotonic()
    start_cpu_time = time.process_time()
    while time.process_time() - start_cpu_time < cpu_seconds:
        pass
    cpu_share = cpu_seconds / (time.monotonic() - start_wall_time)
    if cpu_share > 0.6:
        print(f"the job used {cpu_share:.0%} of a core")


def start_threads() -> None:
    with suppress(RuntimeError):
        for _ in range(64):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        print("the job started 64 threads")


def write_files(file_count: str, file_size: str) -> None:
    try:
        for index in range(int(file_count)):
            Path(f"probe-file-{index}").write_bytes(bytes(int(file_size)))
        print("the job wrote", file_count, "files of", file_size, "bytes")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    for path in glob.glob("probe-file-*"):
        os.remove(path)


def write_output() -> None:
    print("x" * 65536)


if __name__ == "__main__":
    run_probe: Callable[..., None] = globals()[sys.argv[1]]
    run_probe(*sys.argv[2:])
