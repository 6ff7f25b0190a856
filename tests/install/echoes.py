"""echoes.py PORT SERVER: starts the server, which is to listen on that loopback port, and sees it echo."""

import socket
import subprocess
import sys
import time

MESSAGE = b"warp and weft\n" * 1000


def connect(port: int, server: subprocess.Popen[bytes]) -> socket.socket:
    deadline = time.monotonic() + 30
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=30)
        except ConnectionRefusedError:
            time.sleep(0.01)
    sys.exit(f"the server does not listen; its status is {server.poll()}")


def main() -> None:
    with subprocess.Popen(sys.argv[2:]) as server:
        try:
            with connect(int(sys.argv[1]), server) as client:
                client.sendall(MESSAGE)
                client.shutdown(socket.SHUT_WR)
                reply = client.makefile("rb").read()
        finally:
            server.kill()
    if reply != MESSAGE:
        sys.exit(f"the server sent back {len(reply)} bytes, which differ from the {len(MESSAGE)} that it got")


if __name__ == "__main__":
    main()
