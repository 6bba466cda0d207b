"""Drives headless Chromium over its DevTools pipe, which needs no library and opens no port."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path

from tests.support.command import TIMEOUT_S


def find_browser():
    """None where there is none. Ubuntu's chromium-browser is only a stub that asks for a snap."""
    return shutil.which("chromium") or shutil.which("google-chrome")


class Browser:
    def __init__(self, program, profile):
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        flags = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run"
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = [program, *flags.split(), *offline, f"--user-data-dir={profile}"]
        # It reads descriptor 3 and writes descriptor 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 >/dev/null', "sh", *command],
            stdin=commands,
            stdout=replies,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self._buffer = b""
        self._last_id = 0
        self._session = {}
        self.events = []
        page = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=page, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        """It ends when its pipe does."""
        os.close(self._commands)
        self._process.wait(TIMEOUT_S)
        os.close(self._replies)

    def _receive(self):
        while b"\0" not in self._buffer:
            assert select.select([self._replies], [], [], TIMEOUT_S)[0], "the browser hangs"
            chunk = os.read(self._replies, 1 << 20)
            assert chunk, "the browser ended"
            self._buffer += chunk
        text, self._buffer = self._buffer.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, file, width=1200, scheme="light"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme_feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[scheme_feature])
        self.events.clear()
        self.call("Page.navigate", url=Path(file).as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def press(self, code):
        self.call("Input.dispatchKeyEvent", type="keyDown", code=code)

    def screenshot(self, file):
        """The whole page, as PNG."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call(
            "Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1}
        )
        Path(file).write_bytes(base64.b64decode(shot["data"]))
