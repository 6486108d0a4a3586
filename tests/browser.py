"""A stock, headless Chromium and Firefox. Playwright drives the latter through WebDriver BiDi."""

import os
import shutil
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.programs import BROWSER, chromium, prefix_with

# Playwright's profile already turns off updates, telemetry and the like.
_PREFERENCES = {
    "network.dns.disabled": True,  # the tests use addresses, so whatever needs a name is not theirs
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "ui.useOverlayScrollbars": 1,  # as on a phone, they take none of the width
}
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]
_ONE_FONT = """<fontconfig>
  <dir>{0}</dir><cachedir>{0}/cache</cachedir>
  <match><edit name="family" mode="append" binding="strong"><string>DejaVu Sans</string></edit></match>
</fontconfig>"""


def _start_firefox(playwright, environment):
    """Its libraries are conda-forge's, not the system's."""
    prefix = prefix_with(BROWSER)
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=next(prefix.glob("bin/FirefoxApp/**/firefox")),
        env={**environment, "LD_LIBRARY_PATH": f"{prefix}/lib"},
        firefox_user_prefs=_PREFERENCES,
    )


def _start_chromium(playwright, environment):
    program, libraries = chromium()
    environment = {**environment, "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}
    return playwright.chromium.launch(executable_path=program, env=environment, args=_FLAGS)


BROWSERS = {"chromium": _start_chromium, "firefox": _start_firefox}


@contextmanager
def browsers(**options):
    """Gives a function from a browser's name to its context with these options. Each starts on first use."""
    prefix = prefix_with(BROWSER)  # it cannot be fetched once Playwright's event loop runs
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright, ExitStack() as running:
        fonts, config = Path(home, ".fonts"), Path(home, ".fonts.conf")  # where a page's sandbox may read
        fonts.mkdir()
        shutil.copy(prefix / "fonts/DejaVuSans.ttf", fonts)
        config.write_text(_ONE_FONT.format(fonts))
        environment = {"PATH": os.defpath, "HOME": home, "FONTCONFIG_FILE": str(config)}

        @cache
        def context_of(name):
            return running.enter_context(BROWSERS[name](playwright, environment)).new_context(**options)

        yield context_of


@contextmanager
def firefox(**options):
    with browsers(**options) as context_of:
        yield context_of("firefox")


@contextmanager
def served(path):
    """A URL for a file, since Firefox does not report what it loads from disk."""
    handler = partial(SimpleHTTPRequestHandler, directory=path.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{path.name}"
        server.shutdown()
