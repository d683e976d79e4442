"""A TLS server and a proxy, on loopback. Prints their ports, then a line for each request.

Usage: network.py CERTIFICATE KEY. Like most proxies, this one gives a tunnel only to port 443. The
tunnel leads to the TLS server, whatever host is named. The proxy answers a plain request itself.
"""

import http.server
import select
import socket
import ssl
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def note(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        login = self.headers.get("Proxy-Authorization", "-")
        sys.stdout.write(f"{self.server.name} {self.command} {self.path} {login} {body}\n")
        sys.stdout.flush()

    def do_POST(self):
        self.note()
        self.answer(200)

    do_HEAD = do_POST

    def do_CONNECT(self):
        if not self.path.endswith(":443"):
            return self.answer(403)
        self.note()
        with socket.create_connection(tls.server_address) as far:
            self.answer(200)
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


def serve(name, context=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.name = name
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1], sys.argv[2])
tls, proxy = serve("tls", context), serve("proxy")
print(tls.server_port, proxy.server_port, flush=True)
sys.stdin.read()
