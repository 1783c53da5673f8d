"""A process that has imported torch and done nothing else. Workers are forked from it."""

import contextlib
import gc
import os
import pickle
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

_NUMBER = struct.Struct("i")
_lock = threading.Lock()
_socket: socket.socket | None = None


def _pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def import_for_good(name: str) -> None:
    """Imports a module, and hides its objects from the collector, which would copy their pages in
    each fork.
    """
    gc.disable()
    import_module(name)
    gc.freeze()
    gc.enable()


def open_by_forking() -> None:
    """Spares a command a second import of torch, unless something else may have used it."""
    if _socket is None and "torch" not in sys.modules:
        fork_now()


def fork_now() -> None:
    """Makes a copy of this process the nursery. It must not have run any of torch's operators."""
    global _socket
    import_for_good("index64.engine.runner")
    ours, theirs = _pair()
    if not os.fork():
        ours.close()
        os.setsid()  # Ctrl-C is for the parent to handle
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        serve(theirs.detach())
    theirs.close()
    _socket = ours


def _open_by_starting() -> socket.socket:
    ours, theirs = _pair()
    start = "import sys; sys.path.insert(0, sys.argv[2]); from index64.engine.nursery import serve;"
    command = [sys.executable, "-c", start + "serve(int(sys.argv[1]))", str(theirs.fileno())]
    with theirs:
        process = subprocess.Popen(
            [*command, str(Path(__file__).parents[2])],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return ours


def serve(descriptor: int) -> NoReturn:
    """Forks a worker for each request, until the parent has gone."""
    import_for_good("index64.engine.runner")
    parent = socket.socket(fileno=descriptor)
    endings: dict[int, int] = {}

    def reap(*_: object) -> None:
        with contextlib.suppress(OSError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with contextlib.suppress(OSError), open(endings.pop(ended[0]), "wb", 0) as pipe:
                    pipe.write(_NUMBER.pack(os.waitstatus_to_exitcode(ended[1])))

    signal.signal(signal.SIGCHLD, reap)
    with contextlib.suppress(OSError):
        while (request := socket.recv_fds(parent, 2**18, 4))[0]:
            ending, *files = request[1]
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            if not (pid := os.fork()):
                for each in (parent.detach(), ending, *endings.values()):
                    os.close(each)
                _become_worker(*pickle.loads(request[0]), *files)
            endings[pid] = ending
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            for each in files:
                os.close(each)
            parent.send(_NUMBER.pack(pid))
    os._exit(0)


def _become_worker(folder: str, environment: dict[str, str], *files: int) -> NoReturn:
    channel, lifeline, output = files
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        import_module("index64.engine.worker").main(channel, lifeline)
    finally:
        os._exit(0)


class Child:
    def __init__(self, files: Sequence[int]) -> None:
        """Starts a worker. `files` are its channel, its lifeline and its output."""
        global _socket
        self._ending, theirs = os.pipe()
        self._status: int | None = None
        request = pickle.dumps((os.getcwd(), dict(os.environ)))
        with _lock:
            for is_retry in (False, True):
                try:
                    _socket = _socket or _open_by_starting()
                    socket.send_fds(_socket, [request], [theirs, *files])
                    [self.pid] = _NUMBER.unpack(_socket.recv(_NUMBER.size))
                    break
                except BaseException as error:
                    # Someone killed it, or its answer is still to come and would mislead the next.
                    _socket = None
                    if is_retry or not isinstance(error, OSError | struct.error):
                        raise
        os.close(theirs)

    def has_ended(self) -> bool:
        return self._status is not None or bool(select.select([self._ending], [], [], 0)[0])

    def wait(self) -> int:
        """Waits for the worker, and returns its exit status, or less than 0 for a signal."""
        if self._status is None:
            with open(self._ending, "rb") as pipe:
                told = pipe.read()
            self._status = _NUMBER.unpack(told)[0] if told else -signal.SIGKILL
        return self._status
