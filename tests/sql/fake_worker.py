"""A fork server and worker that answer every query with the file `script` beside this program."""

import os
import socket
import struct
import sys
from pathlib import Path

HELLO, QUERY, STARTED = 4, 5, 6


def work(lane):
    """It keeps every socket open, unless the file `hang-up` asks it to end its side after the script."""
    program = Path(sys.argv[0])
    socket.send_fds(lane, [struct.pack("<QQ", HELLO, 0)], [os.pidfd_open(os.getpid())])
    while header := socket.recv_fds(lane, 16, 1)[0]:
        kind, size = struct.unpack("<QQ", header + lane.recv(16 - len(header), socket.MSG_WAITALL))
        lane.recv(size, socket.MSG_WAITALL)
        if kind == QUERY:
            lane.sendall(struct.pack("<QQ", STARTED, 0) + program.with_name("script").read_bytes())
            if program.with_name("hang-up").exists():
                lane.shutdown(socket.SHUT_WR)


control = socket.socket(fileno=3)
while lanes := socket.recv_fds(control, 16, 1)[1]:
    if os.fork() == 0:
        try:
            work(socket.socket(fileno=lanes[0]))
        finally:
            os._exit(0)
    os.close(lanes[0])
