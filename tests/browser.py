"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    """`requests` and `complaints` hold all that the open page has asked for, and all that reached its console."""

    def __init__(self, profile):
        # It reads commands from descriptor 3, and writes to 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, f"--user-data-dir={profile}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen([*command, *_FLAGS], start_new_session=True, **pipes)
        self._unread, self._count, self._session, self._loaded = b"", 0, {}, False
        self.requests, self.complaints = [], []
        target = self.ask("Target.createTarget", url="about:blank")
        self._session = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.ask(f"{domain}.enable")

    def close(self):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def open(self, path, fragment="", size=(1440, 1400)):
        self.ask("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1, mobile=False)
        for url in ("about:blank", path.as_uri() + fragment):
            self.requests, self.complaints, self._loaded = [], [], False
            self.ask("Page.navigate", url=url)
            while not self._loaded:
                self._read()

    def value(self, expression):
        answer = self.ask("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector):
        return self.value(f"document.querySelector({selector!r}).innerText")

    def drag(self, selector, start=0.5, end=None):
        """With the mouse, between two shares of an element's width; or with one, a click."""
        find = f"document.querySelector({selector!r})"
        box = self.value(f"{find}.scrollIntoView({{block: 'center'}}); {find}.getBoundingClientRect().toJSON()")
        end = start if end is None else end
        for kind, share in (("Moved", start), ("Pressed", start), ("Moved", end), ("Released", end)):
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            self.ask("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, **place)

    def screenshot(self):
        return base64.b64decode(self.ask("Page.captureScreenshot")["data"])

    def ask(self, method, **parameters):
        self._count += 1
        request = {"id": self._count, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._read()).get("id") != self._count:
            pass
        assert "error" not in message, message
        return message["result"]

    def _read(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 180)[0], "Chromium does not answer"
            data = self._process.stdout.read(2**20)
            assert data, "Chromium has ended"
            self._unread += data
        data, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(data)
        match message.get("method"):
            case "Page.loadEventFired":
                self._loaded = True
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            case "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded":
                self.complaints.append(message["params"])
        return message
