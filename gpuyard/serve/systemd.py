"""Telling systemd that the daemon is well, by the protocol of sd_notify(3)."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """It does nothing unless systemd started this process and listens."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            with contextlib.suppress(OSError):  # the watchdog then restarts the daemon
                # A leading @ stands for Linux's abstract namespace.
                sender.sendto(
                    message.encode(), "\0" + address[1:] if address[0] == "@" else address
                )
