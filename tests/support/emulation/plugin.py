"""With KEEL_EMULATE=CPU, the tests' `keel` is the Arm build, run by qemu as that CPU.

Only the module `keel._native` runs there, in guest.py, so cases are generated and checked at full
speed. Values are copied to and fro: callbacks and bound buffers do not work.
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np

from support.emulation import qemu

CPU = os.environ.get("KEEL_EMULATE") or None


class Remote:
    """An object of the guest's, or an attribute of one."""

    def __init__(self, handle, *path, owner=None):
        self.handle, self.path, self.owner = handle, path, owner

    def __getattr__(self, name):
        return Remote(self.handle, *self.path, name, owner=self)

    def __call__(self, *arguments, **options):
        return _guest.ask(self.handle, self.path, (arguments, options))

    def __del__(self):
        if self.owner is None and self.handle is not None and _guest is not None:
            _guest.released.append(self.handle)


class _Sender(pickle.Pickler):
    def persistent_id(self, value):
        return value.handle if isinstance(value, Remote) else None

    def reducer_override(self, value):
        if isinstance(value, np.ndarray | memoryview):
            return bytes, (value.tobytes(),)
        if isinstance(value, type(threading.RLock())):  # The guest has one thread, so any will do.
            return threading.RLock, ()
        return NotImplemented


class _Receiver(pickle.Unpickler):
    def persistent_load(self, handle):
        return Remote(handle)


class _Guest:
    def __init__(self):
        self.released = []
        self._process = None

    def ask(self, handle, path, call=None):
        if self._process is None:
            script = Path(__file__).with_name("guest.py")
            command = [*qemu.python(CPU), script, qemu.BUILD / "python" / "keel"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        released, self.released = self.released, []
        try:
            _Sender(self._process.stdin).dump((released, handle, path, call))
            self._process.stdin.flush()
            value, error = _Receiver(self._process.stdout).load()
        except (EOFError, BrokenPipeError):
            raise AssertionError(f"Keel ended with status {self.close()} on {CPU}") from None
        except BaseException:  # Half a message may have been sent.
            self.close()
            raise
        if error is not None:
            raise error
        return value

    def close(self):
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        return process.wait()


def _attribute(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _guest.ask(None, (name,)) if name.isupper() else _Name(name)


class _Name(Remote):
    """A class or function of the module. Annotations name the classes."""

    def __init__(self, name):
        super().__init__(None, name)

    def __or__(self, other):
        return object


_guest = _Guest()
if CPU:
    atexit.register(_guest.close)
    sys.path.insert(0, str(qemu.BUILD / "python"))
    sys.modules["keel._native"] = types.ModuleType("keel._native")
    sys.modules["keel._native"].__getattr__ = functools.cache(_attribute)
