"""Starts the examples on free loopback ports, and talks to them."""

import os
import re
import resource
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
IS_SANITIZED = bool(os.environ.get("SANITIZE"))
PATIENCE_S = 60

_, MAX_DESCRIPTORS = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_DESCRIPTORS, MAX_DESCRIPTORS))


def example(name: str) -> Path:
    return BUILD / "examples" / name


def attempt(*command: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    words = list(map(str, command))
    return subprocess.run(words, input=stdin, capture_output=True, timeout=PATIENCE_S, check=False)


def run(*command: object, stdin: bytes = b"") -> bytes:
    """Returns the output of a command that must succeed."""
    done = attempt(*command, stdin=stdin)
    if done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.01)


def read_exactly(conn: socket.socket, size: int) -> bytes:
    """Returns fewer bytes only at the end."""
    data = bytearray()
    while len(data) < size and (more := conn.recv(min(size - len(data), 1 << 20))):
        data += more
    return bytes(data)


def read_to_end(conn: socket.socket) -> bytes:
    return read_exactly(conn, 1 << 40)


class Server:
    """An example that listens. Its test fails unless it exits with 0 on SIGTERM."""

    def __init__(self, test: unittest.TestCase, name: str, *arguments: object) -> None:
        self.test = test
        command = [str(example(name)), "127.0.0.1:0", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        test.addCleanup(self.stop)
        assert self.process.stdout
        with self.process.stdout as output:
            line = output.readline()
        announced = re.fullmatch(r"listening on (127\.0\.0\.1:(\d+))\n", line)
        assert announced, f"{name} printed {line!r}"
        self.address, self.port = announced[1], int(announced[2])

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            self.test.assertEqual(self.process.wait(PATIENCE_S), 0)
        finally:
            self.process.kill()

    def connect(self) -> socket.socket:
        conn = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        self.test.addCleanup(conn.close)
        return conn

    def exchange(self, request: bytes) -> bytes:
        """Sends this and a half close on a new connection, and returns all that comes back."""
        with self.connect() as conn:
            conn.sendall(request)
            conn.shutdown(socket.SHUT_WR)
            return read_to_end(conn)

    def is_listening(self) -> bool:
        """Asks the kernel's table, since a port that has been given up may be someone else's."""
        return f"0100007F:{self.port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    def resident_bytes(self) -> int:
        rollup = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return 1024 * int(figure(r"Rss:\s+(\d+) kB", rollup))


def figure(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    assert found, f"no {pattern!r} in {text!r}"
    return float(found[1])


def temporary_folder(test: unittest.TestCase) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="weft-")
    test.addCleanup(folder.cleanup)
    return Path(folder.name)
