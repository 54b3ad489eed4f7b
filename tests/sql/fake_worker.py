"""A fork server and worker that answer every query with the file `script` beside this program."""

import os
import socket
import struct
import sys
from pathlib import Path

HELLO, STARTED = 4, 6


def work(lane):
    socket.send_fds(lane, [struct.pack("<QQ", HELLO, 0)], [os.pidfd_open(os.getpid())])
    if header := lane.recv(16, socket.MSG_WAITALL):
        lane.recv(struct.unpack("<QQ", header)[1], socket.MSG_WAITALL)
        lane.sendall(struct.pack("<QQ", STARTED, 0) + Path(sys.argv[0]).with_name("script").read_bytes())
        lane.shutdown(socket.SHUT_WR)
    while lane.recv(1 << 16):  # the library's replies
        pass


control = socket.socket(fileno=3)
while lanes := socket.recv_fds(control, 16, 1)[1]:
    if os.fork() == 0:
        try:
            work(socket.socket(fileno=lanes[0]))
        finally:
            os._exit(0)
    os.close(lanes[0])
