"""A few ways to use a page that are alike in Chromium, through Playwright, and Firefox, through Marionette."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
FIREFOX = {
    "network.dns.disabled": True,  # with no names and no proxy, it reaches nothing
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "webgl.force-enabled": True,
}
LISTENING = """<script>
    window.faults = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(type, (event) => faults.push(String(event.message ?? event.reason ?? event.blockedURI)));
    }
</script>"""


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on the PATH")


class Page:
    """Places are (x, y) in the window. A script is a function, which may be `async`."""

    def all(self, selector, value="one.textContent"):
        return self.run(f"selector => [...document.querySelectorAll(selector)].map(one => {value})", selector)

    def text(self, selector):
        return self.all(selector)[0]

    def box(self, selector):
        return self.all(selector, "one.getBoundingClientRect().toJSON()")[0]

    def middle(self, selector):
        """Once it has been scrolled into view."""
        self.all(selector, "one.scrollIntoView({block: 'nearest'})")
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def wait_for(self, selector):
        deadline = time.monotonic() + 60
        while not self.all(selector):
            assert not self.faults() and time.monotonic() < deadline, self.faults() or f"no {selector} appeared"
            time.sleep(0.05)

    def faults(self):
        return self.run("() => window.faults ?? []")

    def tap(self, place):
        self.touch([place])


class ChromiumPage(Page):
    def __init__(self, page):
        self.page = page

    def run(self, script, argument=None):
        return self.page.evaluate(script, argument)

    def point(self, place):
        self.page.mouse.move(*map(float, place))

    def click(self, place):
        self.page.mouse.click(*map(float, place))

    def drag(self, start, end):
        self.point(start)
        self.page.mouse.down()
        self.point(end)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def touch(self, *strokes):
        """Each finger's places, step by step."""
        session = self.page.context.new_cdp_session(self.page)
        for step, places in enumerate(zip(*strokes, strict=True)):
            points = [{"x": float(x), "y": float(y), "id": finger} for finger, (x, y) in enumerate(places)]
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        self.run("() => new Promise(done => setTimeout(done, 100))")  # for the click that follows a tap

    def enter_frame(self):
        self.run = self.page.frames[1].evaluate


class FirefoxPage(Page):
    def __init__(self, marionette):
        self.marionette = marionette

    def run(self, script, argument=None):
        waiting = f"Promise.resolve(({script})(arguments[0])).then(arguments[1])"
        return self.marionette.execute_async_script(waiting, [argument], sandbox=None)

    def point(self, place):
        self._mouse().pointer_move(*map(float, place)).perform()

    def click(self, place):
        self._mouse().pointer_move(*map(float, place)).click().perform()

    def drag(self, start, end):
        held = self._mouse().pointer_move(*map(float, start)).pointer_down()
        held.pointer_move(*map(float, end)).pointer_up().perform()

    def press(self, *keys):
        from marionette_driver.keys import Keys

        typing = self.marionette.actions.sequence("key", "keyboard")
        for key in keys:
            code = key if len(key) == 1 else getattr(Keys, key.replace("Arrow", "Arrow_").upper())
            typing.key_down(code).key_up(code)
        typing.perform()

    def touch(self, *strokes):
        fingers = []
        for number, (first, *rest) in enumerate(strokes):
            finger = self.marionette.actions.sequence("pointer", f"finger{number}", {"pointerType": "touch"})
            finger.pointer_move(*map(float, first)).pointer_down()
            for place in rest:
                finger.pointer_move(*map(float, place))
            fingers.append(finger.pointer_up().dict)
        self.marionette.actions.perform(fingers)
        self.run("() => new Promise(done => setTimeout(done, 100))")

    def enter_frame(self):
        self.marionette.switch_to_frame(0)

    def _mouse(self):
        return self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})


@contextmanager
def chromium():
    """Playwright's own browser."""
    path = program("chromium", "chromium-browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), "--disable-sync"])


@contextmanager
def chromium_pages(_):
    """A function that opens a file in a window of a given size."""

    def opened(path, width, height):
        for context in browser.contexts:
            context.close()
        phone = {"has_touch": True, "is_mobile": True} if min(width, height) < 600 else {}
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **phone)
        page.goto(path.as_uri())
        return ChromiumPage(page)

    with chromium() as browser:
        yield opened


@contextmanager
def firefox_pages(folder):
    """The same, though Firefox's window is never narrower than about 500 pixels."""
    path = program("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    def opened(path, width, height):
        marionette.switch_to_frame()
        marionette.actions.release()
        extra = marionette.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        marionette.set_window_rect(width=width + extra[0], height=height + extra[1])
        marionette.navigate(path.as_uri())
        return FirefoxPage(marionette)

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = (FIREFOX | {"marionette.port": port}).items()
    (folder / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(to)});\n' for name, to in settings))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", folder]
    environment = os.environ | {"HOME": str(folder), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # heeds that server
    with ExitStack() as stack:
        if sys.platform == "linux":  # with no X server it has no WebGL, even when headless
            screen = _started(stack, [program("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE)
            environment["DISPLAY"] = f":{int(screen.stdout.readline())}"
        _started(stack, command, env=environment)
        marionette = Marionette("127.0.0.1", port)
        marionette.start_session(timeout=180)
        yield opened
        marionette.delete_session()


def _started(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
    stack.callback(process.terminate)
    return process
