"""Drives headless Chromium through its debugging pipe, with nothing but the standard library."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
)
# Only a browser that hangs takes this long to answer.
PATIENCE_SECONDS = 120
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Tab:
    """One page. `events` has all that the browser has told since the page was opened."""

    def __init__(self, commands: int, answers: int) -> None:
        self.commands, self.answers = commands, answers
        self.unread, self.sent = b"", 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            is_ready = select.select([self.answers], [], [], PATIENCE_SECONDS)[0]
            chunk = os.read(self.answers, 1 << 20) if is_ready else b""
            if not chunk:
                raise RuntimeError("Chromium does not answer")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.sent += 1
        command = {"id": self.sent, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def told(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page: Path) -> None:
        """Returns once the page has been painted."""
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.told("Page.loadEventFired"):
            self.receive()
        self.evaluate(NEXT_FRAME)

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{script}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent"))

    def mouse(self, kind: str, x: float, y: float, **details: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **details)
        self.evaluate(NEXT_FRAME)

    def drag(self, x: float, y: float, right: float, down: float) -> None:
        self.mouse("mousePressed", x, y, button="left", clickCount=1)
        self.mouse("mouseMoved", x + right, y + down, button="left", buttons=1)
        self.mouse("mouseReleased", x + right, y + down, button="left", clickCount=1)

    def click(self, x: float, y: float) -> None:
        self.drag(x, y, 0, 0)

    def click_on(self, selector: str) -> None:
        x, y = self.evaluate(f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "nearest"}});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]
        }}""")
        self.click(x, y)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.evaluate(NEXT_FRAME)

    def screenshot(self) -> bytes:
        self.evaluate(NEXT_FRAME)
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def new_tab() -> Iterator[Tab]:
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        raise SystemExit(f"none of {', '.join(NAMES)} is on PATH")
    (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            # Chromium does not start as root otherwise.
            flags.append("--no-sandbox")
        # It takes commands on descriptor 3 and answers on 4.
        launch = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
        browser = subprocess.Popen([*launch, *flags], stdin=its_input, stdout=its_output)
        os.close(its_input)
        os.close(its_output)
        try:
            yield Tab(commands, answers)
        finally:
            browser.terminate()
            browser.wait()
            os.close(commands)
            os.close(answers)
