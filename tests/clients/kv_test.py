"""The kv example under Redis's own clients, and under bad ones."""

import os
import socket
import subprocess
import time
import unittest

from harness import Server, read_exactly, read_to_end, run, until


def bulk(word: bytes) -> bytes:
    return b"$%d\r\n%b\r\n" % (len(word), word)


def array(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(map(bulk, words))


class KeyValue(unittest.TestCase):
    def setUp(self) -> None:
        self.kv = Server(self, "kv")
        self.where = ["-h", "127.0.0.1", "-p", str(self.kv.port)]

    def cli(self, command: str) -> str:
        return run("redis-cli", *self.where, "--no-raw", *command.split()).decode().strip()

    def expect(self, conn: socket.socket, reply: bytes) -> None:
        self.assertEqual(read_exactly(conn, len(reply)), reply)

    def subscriber(self) -> socket.socket:
        conn = self.kv.connect()
        conn.sendall(array(b"SUBSCRIBE", b"news", b"news"))
        self.expect(conn, 2 * b"*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n")
        return conn

    def test_redis_cli_gets_the_right_replies(self) -> None:
        no_integer = "(error) ERR value is not an integer or out of range"
        for command, reply in [
            ("PING", "PONG"),
            ("ping x", '"x"'),
            ("ECHO hi", '"hi"'),
            ("GET a", "(nil)"),
            ("SET a 41", "OK"),
            ("INCR a", "(integer) 42"),
            ("GET a", '"42"'),
            ("INCR b", "(integer) 1"),
            ("DEL a b c", "(integer) 2"),
            ("EXPIRE a 5", "(integer) 0"),
            ("SET a 9223372036854775807", "OK"),
            ("INCR a", no_integer),
            ("SET a x", "OK"),
            ("INCR a", no_integer),
            ("EXPIRE a 99999999999999999", no_integer),
            ("EXPIRE a -1", "(integer) 1"),
            ("GET a", "(nil)"),
            ("SET a b EX 0", "(error) ERR invalid expire time"),
            ("SET a b EX", "(error) ERR syntax error"),
            ("GET", "(error) ERR wrong number of arguments"),
            ("FLY", "(error) ERR unknown command"),
        ]:
            self.assertEqual(self.cli(command), reply, command)

    def test_keys_expire_at_their_time(self) -> None:
        start = time.monotonic()
        for command in "SET kept v PX 500", "SET kept v", "SET late v EX 1000", "SET soon v PX 500":
            self.cli(command)
        until(lambda: self.cli("GET soon") == "(nil)")
        self.assertGreaterEqual(time.monotonic() - start, 0.5)
        self.assertEqual([self.cli("GET kept"), self.cli("GET late")], ['"v"', '"v"'])

    def test_redis_benchmark_loses_no_pipelined_increment(self) -> None:
        report = run("redis-benchmark", *self.where, "-P", 16, "-n", 64_000, "-t", "ping,set,get,incr", "--csv")
        tests = [line.split(b'"')[1] for line in report.splitlines() if line.startswith(b'"')]
        self.assertEqual(tests[1:], [b"PING_INLINE", b"PING_MBULK", b"SET", b"GET", b"INCR"])
        self.assertEqual(self.cli("GET counter:__rand_int__"), '"64000"')

    def test_keys_and_values_are_binary_safe(self) -> None:
        for key, value in (b"\0\r\n", os.urandom(3_000_000)), (b"", b""):
            replies = self.kv.exchange(array(b"SET", key, value) + 3 * array(b"GET", key))
            self.assertTrue(replies == b"+OK\r\n" + 3 * bulk(value))

    def test_a_request_may_come_a_byte_at_a_time(self) -> None:
        conn = self.kv.connect()
        conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in b"\r\n*0\r\n" + array(b"ECHO", b"slow"):
            conn.send(bytes([byte]))
            time.sleep(0.002)
        self.expect(conn, bulk(b"slow"))

    def test_a_bad_request_gets_an_error_after_the_earlier_replies(self) -> None:
        malformed = [b"*x\r\n", b"*-2\r\n", b"*1\n", b"*1\r\n:1\r\n", b"*1\r\n$1\r\nabc", b"*" + 40 * b"9"]
        oversized = [b"*1025\r\n", b"*1\r\n$999999999\r\n", 70_000 * b"a", array(b"SET", b"k", bytes(5_000_000))]
        for requests, error in (malformed, b"Protocol error"), (oversized, b"request too large"):
            for request in requests:
                with self.subTest(request[:20]):
                    replies = self.kv.exchange(b"PING\r\n" + request + b"PING\r\n")
                    self.assertEqual(replies, b"+PONG\r\n-ERR %b\r\n" % error)

    def test_redis_cli_subscribes(self) -> None:
        with subprocess.Popen(["redis-cli", *self.where, "SUBSCRIBE", "news"], stdout=subprocess.PIPE) as cli:
            try:
                assert cli.stdout
                until(lambda: self.cli("PUBLISH news hello") == "(integer) 1")
                lines = [cli.stdout.readline() for _ in range(6)]
                self.assertEqual(lines[3:], [b"message\n", b"news\n", b"hello\n"])
            finally:
                cli.terminate()
        until(lambda: self.cli("PUBLISH news hello") == "(integer) 0")

    def test_a_subscriber_may_only_ping_and_subscribe(self) -> None:
        conn = self.subscriber()
        conn.sendall(b"PING\r\nGET a\r\n")
        self.expect(conn, array(b"pong", b"") + b"-ERR a subscriber")

    def test_a_slow_subscriber_is_cut_off_and_stalls_nobody(self) -> None:
        slow, fast, publisher = self.subscriber(), self.subscriber(), self.kv.connect()
        for number in range(500):
            message = b"%d" % number + bytes(100_000)
            publisher.sendall(array(b"PUBLISH", b"news", message))
            self.assertIn(read_exactly(publisher, 4), [b":2\r\n", b":1\r\n"])
            self.expect(fast, array(b"message", b"news", message))
        self.assertEqual(self.cli("PUBLISH news last"), "(integer) 1")
        self.assertLess(len(read_to_end(slow)), 500 * 100_000)
