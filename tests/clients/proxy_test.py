"""The proxy example, in front of a socket of the test's own."""

import hashlib
import os
import socket
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import PATIENCE_S, Server, read_exactly, read_to_end


def send_gigabyte(conn: socket.socket) -> bytes:
    """Returns its checksum. Each block is numbered, so that order counts."""
    checksum, block = hashlib.sha256(), bytearray(os.urandom(1 << 20))
    for number in range(1024):
        block[:4] = number.to_bytes(4, "big")
        checksum.update(block)
        conn.sendall(block)
    conn.shutdown(socket.SHUT_WR)
    return checksum.digest()


class Proxy(unittest.TestCase):
    def setUp(self) -> None:
        self.listener = socket.socket()
        self.addCleanup(self.listener.close)
        self.listener.bind(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE_S)
        self.target = f"127.0.0.1:{self.listener.getsockname()[1]}"

    def both_ends(self, *arguments: object) -> tuple[socket.socket, socket.socket]:
        self.listener.listen()
        client = Server(self, "proxy", self.target, *arguments).connect()
        target, _ = self.listener.accept()
        self.addCleanup(target.close)
        target.settimeout(PATIENCE_S)
        return client, target

    def test_a_gigabyte_keeps_its_checksum_and_is_answered_after_the_half_close(self) -> None:
        client, target = self.both_ends()
        received = hashlib.sha256()
        with ThreadPoolExecutor() as threads:
            sent = threads.submit(send_gigabyte, client)
            while block := target.recv(1 << 20):
                received.update(block)
        target.sendall(received.digest())
        target.close()
        self.assertEqual(read_to_end(client), sent.result())

    def test_the_target_may_end_first(self) -> None:
        client, target = self.both_ends()
        target.shutdown(socket.SHUT_WR)
        self.assertEqual(read_to_end(client), b"")
        client.sendall(b"still here")
        self.assertEqual(read_exactly(target, 10), b"still here")

    def test_traffic_one_way_keeps_it_open_and_silence_ends_it(self) -> None:
        client, target = self.both_ends(1000)
        for _ in range(20):
            time.sleep(0.1)
            client.sendall(b"x")
            self.assertEqual(target.recv(1), b"x")
        self.assertEqual((read_to_end(client), read_to_end(target)), (b"", b""))

    def test_a_target_that_does_not_read_holds_the_client_back(self) -> None:
        client, _ = self.both_ends()
        client.settimeout(0.5)
        with self.assertRaises(TimeoutError):
            for _ in range(256):
                client.sendall(bytes(1 << 20))

    def test_a_refused_target_ends_only_that_client(self) -> None:
        proxy = Server(self, "proxy", self.target)
        self.assertEqual(read_to_end(proxy.connect()), b"")
        self.listener.listen()
        proxy.connect().sendall(b"x")
        with self.listener.accept()[0] as target:
            self.assertEqual(target.recv(1), b"x")
