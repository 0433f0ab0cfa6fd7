"""Just enough of the DevTools protocol to use a page in headless Chromium, over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
import time
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"
)
_PATIENCE = 120
ALT, CTRL = 1, 2
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36, "f": 70}
_KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
_TYPED = {"Enter": "\r", " ": " "}


@contextmanager
def chromium(profile):
    flags = [*_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as own:
        try:
            yield Browser(own)
        finally:
            own.terminate()


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._calls, self._session = process, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._next()).get("id") != self._calls:
            assert answer.get("method") != "Page.javascriptDialogOpening", answer
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium hangs"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, scheme="light", width=1360, height=900):
        self.events.clear()
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.call("Page.navigate", url=path.as_uri())
        deadline = time.monotonic() + _PATIENCE
        while not self.evaluate("document.body?.dataset.ready"):
            assert not self.complaints() and time.monotonic() < deadline, self.complaints()
            time.sleep(0.05)

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """`expression` for each matching element `e`."""
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def settle(self):
        self.evaluate("new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))")

    def mouse(self, kind, selector, x=0.5, y=0.5, scroll="center", **details):
        """An event at a place in the element, in shares of its size. Waits until it is drawn."""
        place = f"(e.scrollIntoView({{block: {scroll!r}}}), e.getBoundingClientRect().toJSON())"
        (box,) = self.each(selector, place)
        at = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        self.call("Input.dispatchMouseEvent", type=kind, **at, **details)
        self.settle()

    def drag(self, selector, start, end, **details):
        for kind, at in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.mouse(kind, selector, *at, button="left", clickCount=1, **details)

    def click(self, selector, x=0.5, y=0.5, **details):
        self.drag(selector, (x, y), (x, y), **details)

    def wheel(self, selector, right=0, down=0, modifiers=0):
        self.mouse("mouseWheel", selector, y=0.7, deltaX=right, deltaY=down, modifiers=modifiers)

    def press(self, *keys, modifiers=0):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            event |= {"modifiers": modifiers, "text": _TYPED.get(key, "")}
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, **event)
        self.settle()

    def complaints(self):
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [event["params"] for event in self.events if event.get("method") in kinds]

    def requests(self):
        sent = (each for each in self.events if each.get("method") == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]
