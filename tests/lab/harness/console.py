"""A node's serial console: a terminal whose output is kept."""
import os
import re
import threading
import tty

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1bM|\r")


class Console:
    def __init__(self):
        self.output = bytearray()
        # Held open here, so that the reader sees an end only at close().
        self.reader, self.terminal = os.openpty()
        tty.setraw(self.terminal)
        self.path = os.ttyname(self.terminal)
        threading.Thread(target=self.collect, daemon=True).start()

    def collect(self):
        try:
            while data := os.read(self.reader, 65536):
                self.output += data
        except OSError:
            pass
        os.close(self.reader)

    def text(self):
        return ESCAPES.sub("", bytes(self.output).decode(errors="replace"))

    def close(self):
        os.close(self.terminal)
