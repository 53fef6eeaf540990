"""An HTTP proxy that tunnels only to the addresses it is given, so a test can cut links."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from dsmeans.node.config.address import Address


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.allowed = set()
        self.carried = bytearray()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *details):
        self.allowed = set()
        self.shutdown()
        super().__exit__(*details)


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError, IndexError):
            target = Address.parse(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            if target not in self.server.allowed:
                self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
                return
            with socket.create_connection(target) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                self._carry(target, {self.connection: far, far: self.connection})

    def _carry(self, target, other_end):
        while target in self.server.allowed:
            for end in select.select(list(other_end), [], [], 0.05)[0]:
                if not (data := end.recv(65536)) or target not in self.server.allowed:
                    return
                self.server.carried += data
                other_end[end].sendall(data)
