"""Errors, signals, coroutines, threads, subprocesses and a failing library load."""

import ctypes
import faulthandler
import os
import signal
import subprocess
import threading


def prove():
    with open("/proc/self/smaps", "rb") as maps:
        os.write(3, b"".join(line for line in maps if line.startswith(b"VmFlags:")))


def fail_to_load():
    try:
        ctypes.CDLL("/no/such/library.so")
    except OSError:
        print("load failed", hasattr(ctypes.CDLL(None), "no_such_symbol"))


def in_thread():
    prove()
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    fail_to_load()
    print(signal.SIGSEGV in signal.pthread_sigmask(signal.SIG_BLOCK, []))


async def coroutine():
    raise KeyError("from a coroutine")


prove()
print(signal.getsignal(signal.SIGSEGV), signal.getsignal(signal.SIGABRT))
fail_to_load()
faulthandler.enable()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
signal.signal(signal.SIGUSR1, lambda *_: coroutine().send(None))
try:
    signal.raise_signal(signal.SIGUSR1)
except KeyError as error:
    print("caught", error)
print(subprocess.run(["sh", "-c", "echo hello; exit 3"], capture_output=True, check=False))
fail_to_load()
raise SystemExit(4)
