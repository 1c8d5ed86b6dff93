"""Two places to run a script, behind one interface: this machine, and an emulated guest."""

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from . import images
from .bochs import Bochs
from .cache import call, progress
from .project import ARCH, BUILD, CROSS, HOST_BUILD
from .qemu import Qemu

TIMEOUT = 300
BOOT_TIMEOUT = 300
STOP_TIMEOUT = 60
EMULATOR, CPU_FEATURE = {"x86_64": (Bochs, "user_shstk"), "aarch64": (Qemu, "gcs")}[ARCH]


def has_shadow_stack():
    """Whether this machine's CPU and kernel can give a program under test a shadow stack."""
    return not CROSS and CPU_FEATURE in Path("/proc/cpuinfo").read_text().split()


def native_obstacle():
    """Why the tests of the hardware path cannot run on this machine as it is set up, or None."""
    settings = Path("/proc/sys/kernel")
    pattern = (settings / "core_pattern").read_text().strip()
    scope = settings / "yama" / "ptrace_scope"
    if CROSS:
        return f"this machine is no {ARCH}"
    if not has_shadow_stack():
        return "this machine has no hardware shadow stack"
    if pattern != "core" or int((settings / "core_uses_pid").read_text()):
        return "this machine does not name its cores ./core"
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        return "this machine limits the size of cores"
    if scope.exists() and int(scope.read_text()) > (2 if os.geteuid() == 0 else 0):
        return "this machine's ptrace_scope forbids attaching"
    return None


class Timeout(subprocess.TimeoutExpired):
    def __str__(self):
        return f"{super().__str__()}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"


def _result(script, status, outputs, timeout):
    """What a job left in the folder `outputs`. A status of None means that it ran out of time."""
    stdout, stderr = (
        (outputs / name).read_bytes().decode(errors="backslashreplace")
        for name in ["stdout", "stderr"]
    )
    if status is None:
        raise Timeout(script, timeout, stdout, stderr)
    return subprocess.CompletedProcess(script, status, stdout, stderr)


def _allow_cores():
    ceiling = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (ceiling, ceiling))


class Native:
    """This machine. No system setting is changed, so cores go where core_pattern sends them."""

    emulated = False

    def run(self, script, cwd, timeout=TIMEOUT, files=()):
        """As Guest.run."""
        with tempfile.TemporaryDirectory(prefix="shstk-job-") as scratch:
            outputs = Path(scratch)
            with open(outputs / "stdout", "wb") as stdout, open(outputs / "stderr", "wb") as stderr:
                shell = subprocess.Popen(
                    # Tests that were started in the background have SIGINT and SIGQUIT ignored.
                    ["env", "--default-signal", "/bin/sh", "-c", script],
                    cwd=cwd,
                    env={"PATH": "/usr/bin:/bin", "HOME": scratch, "LANG": "C.UTF-8"},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                    preexec_fn=_allow_cores,
                )
            try:
                status = shell.wait(timeout)
                status = 128 - status if status < 0 else status
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
            return _result(script, status, outputs, timeout)


class Guest:
    """Linux on an emulator. It boots for the first job, and again after one that killed it."""

    emulated = True

    def __init__(self, files=(), **options):
        """`files` are as for run(), and are there for every job. `options` are the emulator's."""
        self._options = options
        self._files = files
        self._emulator = None
        self._sent = {}

    def boot(self):
        if self._emulator:
            return
        self._emulator = EMULATOR(**self._options)
        self._sent = {}
        with self._working(), progress(f"Booting Linux on an emulated {ARCH} CPU"):
            if self._emulator.receive(BOOT_TIMEOUT) != "ready":
                raise self._emulator.failure("the guest did not boot")

    def close(self):
        if self._emulator:
            self._emulator.close()
            self._emulator = None

    def run(self, script, cwd, timeout=TIMEOUT, files=()):
        """Run a script with /bin/sh in `cwd`, and return a CompletedProcess with text.

        `cwd` is copied in at its own path, and its changes back. `files` are further paths
        to copy in, with their shared libraries. Death by a signal gives 128 plus its number.
        Processes that the script leaves behind are killed. After `timeout` seconds of this
        machine's clock so is the script, and TimeoutExpired is raised.
        """
        cwd = Path(cwd).resolve()
        self.boot()
        posted = list(images.files_under(cwd))
        with tempfile.TemporaryDirectory(prefix="shstk-job-") as scratch:
            with self._working():
                self._post(Path(scratch), script, cwd, [*self._files, *files])
                status = self._execute(timeout)
            self._collect(Path(scratch), cwd, posted)
            return _result(script, status, Path(scratch), timeout)

    @contextlib.contextmanager
    def _working(self):
        """After any failure the guest's state is unknown, so it is given up."""
        try:
            yield
        except BaseException:
            self.close()
            raise
        self._emulator.pause()

    def _unsent(self, paths):
        """Those of the paths that the guest lacks in their present version."""
        versions = {path: (path.lstat().st_ctime_ns, path.lstat().st_ino) for path in paths}
        changed = [path for path in versions if self._sent.get(path) != versions[path]]
        self._sent.update(versions)
        return changed

    def _post(self, scratch, script, cwd, files):
        if CROSS and not self._sent:
            # In the guest, the names of this machine's readers lead to those built for it.
            script = f"[ ! -d '{BUILD}' ] || ln -sf '{BUILD}'/* '{HOST_BUILD}'; {script}"
        # The agent removes the job's folder afterwards, with whatever earlier jobs put there.
        self._sent = {path: sent for path, sent in self._sent.items() if cwd not in path.parents}
        shared = [path for path in images.files_under(*files) if not path.is_relative_to(cwd)]
        shared = self._unsent(shared)
        libraries = images.shared_libraries([*shared, *images.files_under(cwd)])
        libraries = [path for path in images.closure(libraries) if not path.is_relative_to(cwd)]
        needed = [*images.closure(shared), *self._unsent(libraries), cwd]
        job = scratch / "agent" / "job"
        job.mkdir(parents=True)
        (job / "script").write_text(script, errors="surrogateescape")
        (job / "cwd").write_text(f"{cwd}\n", errors="surrogateescape")
        (scratch / "list").write_bytes(b"\0".join(map(os.fsencode, dict.fromkeys(needed))))
        # Written through a descriptor, the archive leaves the mailbox its size.
        archive = 'tar -cPS -b 128 agent/job --null -T list 1<>"$0"'
        call("sh", "-c", archive, self._emulator.mailbox, cwd=scratch)

    def _execute(self, timeout):
        """The script's status, or None if it had to be stopped."""
        self._emulator.send("run")
        answer = self._emulator.receive(timeout)
        in_time = answer is not None
        for _ in range(STOP_TIMEOUT):  # A request that comes before the script has started is lost.
            if answer is not None:
                break
            self._emulator.send("stop")
            answer = self._emulator.receive(1)
        if not (answer or "").startswith("done "):
            raise self._emulator.failure(f"the guest did not finish the job (answer: {answer})")
        return int(answer.split()[1]) if in_time else None

    def _collect(self, scratch, cwd, posted):
        """Repeat the job's changes here. What it did not touch may have been edited meanwhile."""
        extract = ["tar", "-xp", "--no-same-owner", "-b", "128", "-f", self._emulator.mailbox]
        call(*extract, "-C", scratch, "stdout", "stderr", "names")
        kept = {cwd / name for name in os.fsdecode((scratch / "names").read_bytes()).split("\0")}
        for path in set(posted) - kept:
            path.unlink(missing_ok=True)
        call(*extract, "-C", cwd, ".")
