"""The resource usage of other processes, as the Linux kernel reports it."""

import os
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

_POLL_INTERVAL_S = 0.01


@dataclass(frozen=True, slots=True)
class ResourceUsage:
    cpu_s: float  # includes the worker processes
    peak_mb: float


@dataclass(frozen=True, slots=True)
class ProcessMonitor:
    pid: int

    def get_memory_mb(self, field: str = "VmRSS") -> float:
        """`VmRSS` includes shared libraries, `VmHWM` is its peak, and `RssAnon` is the heap."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        size_kib = sum(int(line.split()[1]) for line in lines if line.startswith(field))
        return size_kib * 1024 / 1e6

    def get_cpu_s(self) -> float:
        clock_id = ~self.pid << 3 | 2  # the result of clock_getcpuclockid(pid)
        return time.clock_gettime(clock_id)

    def count_descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def count_threads(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/task").iterdir()))


def measure_process(process: subprocess.Popen[str]) -> ResourceUsage:
    """Wait for `process` to exit, and set its `returncode`.

    Memory is polled, because the peak that wait4 reports is the parent's, from before the exec.
    """
    monitor = ProcessMonitor(process.pid)
    peak_mb = 0.0
    wait_arguments = (os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    wait_thread = threading.Thread(target=os.waitid, args=wait_arguments)
    wait_thread.start()
    while wait_thread.is_alive():
        peak_mb = max(peak_mb, monitor.get_memory_mb("VmHWM"))
        wait_thread.join(_POLL_INTERVAL_S)
    _, wait_status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    return ResourceUsage(usage.ru_utime + usage.ru_stime, peak_mb)
