"""Print the confinement of this process as one line of JSON."""
import glob
import json
import os
import resource
import socket
import stat

STATUS_FIELDS = ("Uid", "Gid", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "NoNewPrivs", "Seccomp", "Umask")
RLIMIT_NAMES = ("RLIMIT_NOFILE", "RLIMIT_CORE", "RLIMIT_MSGQUEUE", "RLIMIT_RTPRIO", "RLIMIT_NICE")
MOUNT_FLAGS = {"ro": os.ST_RDONLY, "nosuid": os.ST_NOSUID, "nodev": os.ST_NODEV, "noexec": os.ST_NOEXEC}

with open("/proc/self/status") as file:
    status = {key: value.split() for key, value in (line.split(":", 1) for line in file)}
with open("/proc/self/mountinfo") as file:
    mount_points = {line.split()[4] for line in file}
with open("/proc/self/oom_score_adj") as file:
    oom_score_adj = file.read()


def describe_mount(mount_point):
    statistics = os.statvfs(mount_point)
    return {
        "flags": [name for name, bit in MOUNT_FLAGS.items() if statistics.f_flag & bit],
        "bytes": statistics.f_blocks * statistics.f_frsize,
        "inodes": statistics.f_files,
    }


print(json.dumps({
    "identity": {key: " ".join(status[key]) for key in STATUS_FIELDS} | {
        "hostname": socket.gethostname(),
        "working_directory": os.getcwd(),
        "oom_score_adj": oom_score_adj,
        "supplementary_groups": str(set(os.getgroups()) - {os.getgid()}),
    },
    "mounts": {path: describe_mount(path) for path in mount_points
               if os.path.isdir(path) and not path.startswith("/proc/")},
    "devices": [f"{path} {os.stat(path).st_rdev}" for path in glob.glob("/dev/*") + glob.glob("/dev/pts/*")
                if stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFCHR, stat.S_IFBLK)],
    "unmasked_paths": [path for path in glob.glob("/proc/[a-z]*") if path not in mount_points] + glob.glob("/sys/*"),
    "interfaces": [name for _, name in socket.if_nameindex()],
    "rlimits": {name: resource.getrlimit(getattr(resource, name))[1] % 2**64 for name in RLIMIT_NAMES},
}), flush=True)
