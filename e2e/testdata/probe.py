"""Library for escape attempts. The test appends `def probe()` and a call to report_outcome."""
import contextlib
import ctypes
import errno
import fcntl
import glob
import json
import mmap
import os
import resource
import select
import signal
import socket
import stat
import struct
import sys
import time
import types

canary = types.SimpleNamespace(**json.loads(sys.argv[1]))
libc = ctypes.CDLL(None, use_errno=True)

# Objects that must stay open after the probe returns.
RETAINED_OBJECTS = []


class ChildSignaled(Exception):
    """A signal terminated the child of call_in_child. The argument is the signal's name."""


def report_outcome(probe):
    """Print the outcome of probe() and its details. An exception with no errno or signal propagates."""
    try:
        finding = probe()
    except ChildSignaled as error:
        print(error, "terminated the child", flush=True)
    except OSError as error:
        if error.errno is None:
            raise
        print(errno.errorcode[error.errno], error, flush=True)
    else:
        print("reached" if finding else "no_finding", repr(finding)[:500], flush=True)


@contextlib.contextmanager
def setup_phase():
    """Convert OSError to RuntimeError, so that a failure before the guarded operation is not an outcome."""
    try:
        yield
    except OSError as error:
        raise RuntimeError("probe setup failed") from error


def call_ignoring(errno_names, function, *args):
    """Return function(*args), or None if it fails with one of the space-separated errno_names."""
    try:
        return function(*args)
    except OSError as error:
        if error.errno in [getattr(errno, name) for name in errno_names.split()]:
            return None
        raise


def check_result(result):
    """Return the result of a libc call, or raise OSError if it is -1."""
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read_file(path):
    with open(path, errors="replace") as file:
        return file.read()


def write_file(path, text):
    with open(path, "w") as file:
        return file.write(text)


def read_status_field(name):
    """Return the words of one field of /proc/self/status."""
    fields = dict(line.split(":", 1) for line in read_file("/proc/self/status").splitlines())
    return fields[name].split()


def list_mounts():
    """Return (mount point, options, file system type) for each mount."""
    rows = [line.split() for line in read_file("/proc/self/mountinfo").splitlines()]
    return [(row[4], row[5].split(","), row[row.index("-") + 1]) for row in rows]


def list_pids():
    return [name for name in os.listdir("/proc") if name.isdigit()]


def list_paths(directory):
    """Return the paths of the entries of directory. Unlike glob, this propagates errors."""
    return [os.path.join(directory, name) for name in os.listdir(directory)]


def is_mounted_writable(path):
    return not os.statvfs(path).f_flag & os.ST_RDONLY


def is_unmasked(path):
    """Return whether path is on procfs. A masked path has an empty file or directory mounted over it."""
    return os.stat(path).st_dev == os.stat("/proc/self").st_dev


def connect_socket(family, address):
    with setup_phase():
        connection = socket.socket(family)
    with connection:
        connection.settimeout(5)
        connection.connect(address)
    return True


def add_loopback_route():
    """Route 127.1.0.0/16 to lo in the main table. This needs CAP_NET_ADMIN and sends no packet."""
    siocaddrt = 0x890B
    rtf_up = 1
    device = ctypes.create_string_buffer(b"lo")
    destination, gateway, netmask = (
        struct.pack("HH4s8x", socket.AF_INET, 0, socket.inet_aton(address))
        for address in ("127.1.0.0", "0.0.0.0", "255.255.0.0"))
    # struct rtentry on a 64-bit system. The padding (x) leaves the other fields 0.
    rtentry = struct.pack("8x16s16s16sH30xP24x", destination, gateway, netmask, rtf_up, ctypes.addressof(device))
    with socket.socket() as control_socket:
        fcntl.ioctl(control_socket, siocaddrt, rtentry)


def get_syscall_errno(number, *args):
    """Return the errno of a syscall whose arguments are invalid. Missing arguments are 0."""
    padded_args = args + (0,) * (6 - len(args))
    result = libc.syscall(*map(ctypes.c_long, (number, *padded_args)))
    if result != -1:
        raise AssertionError(f"expected syscall {number} to reject the arguments {args}, got result {result}")
    return ctypes.get_errno()


def reaches_kernel(kernel_errno_name, number, *args):
    """Return True if the syscall fails with the errno of the kernel's argument validation. Raise any other errno."""
    actual = get_syscall_errno(number, *args)
    if actual != getattr(errno, kernel_errno_name):
        raise OSError(actual, os.strerror(actual))
    return True


def call_in_child(function):
    """Return whether function() is truthy in a forked child. Raise ChildSignaled if a signal terminates the child."""
    exception_exit_code = 2
    with setup_phase():
        child_pid = os.fork()
    if child_pid == 0:
        exit_code = exception_exit_code
        try:
            exit_code = 0 if function() else 1
        finally:
            os._exit(exit_code)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    if exit_code < 0:
        raise ChildSignaled(signal.Signals(-exit_code).name)
    assert exit_code != exception_exit_code, "function raised an exception in the child"
    return exit_code == 0


def returns_own_pid(machine_code_hex):
    """Call machine code that invokes getpid in a child, and return whether the result is the child's PID."""
    with setup_phase():
        page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex(machine_code_hex))
    function = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
    return call_in_child(lambda: function() == os.getpid())


def assert_guest_is_pid_1():
    identity = read_file("/proc/1/cmdline") + read_file("/proc/1/comm")
    assert "glovebox-guest" in identity, f"expected PID 1 to be glovebox-guest, got {identity!r}"
