#!/usr/bin/env python3
"""A D-Bus client that is not Stib's. It subscribes, then prints each signal as a line of JSON."""

import json

from jeepney import DBusAddress, HeaderFields, MatchRule, MessageType, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection

NAME = "org.stib.Stib1"

with open_dbus_connection("SYSTEM") as bus:
    # Match broadcasts too, so that the tests would notice a signal that Stib sent to everyone.
    bus.send_and_get_reply(message_bus.AddMatch(MatchRule(type="signal", interface=NAME)))
    reply = bus.send_and_get_reply(new_method_call(DBusAddress("/org/stib/Stib1", NAME, NAME), "Subscribe"))
    print(reply.header.fields.get(HeaderFields.error_name, "subscribed"), flush=True)
    while reply.header.message_type != MessageType.error:
        message = bus.receive()
        if message.header.fields.get(HeaderFields.interface) == NAME:
            print(json.dumps([message.header.fields[HeaderFields.member], *message.body]), flush=True)
