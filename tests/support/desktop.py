"""A fake desktop notification service, and a webhook on the loopback port given. Both print what they get."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from jeepney import HeaderFields, MessageType, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection


def note(channel, title, text):
    sys.stdout.write(json.dumps({"channel": channel, "title": title, "text": text}) + "\n")
    sys.stdout.flush()


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note("webhook", body["title"], body["text"])
        self.send_response(200)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Endpoint)
threading.Thread(target=server.serve_forever, daemon=True).start()
bus = open_dbus_connection()
bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
while True:
    call = bus.receive()
    if call.header.message_type != MessageType.method_call:
        continue
    if call.header.fields[HeaderFields.member] == "Notify":
        note("desktop", call.body[3], call.body[4])
        bus.send(new_method_return(call, "u", (1,)))
    else:
        bus.send(new_method_return(call, "as", (["body", "body-markup"],)))
