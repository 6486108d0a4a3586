"""Using the console as a person does, or its calls directly."""

import re
from urllib.parse import parse_qsl, urlencode

from playwright.sync_api import expect

from tests.app.gateway.guarded import ADMIN
from tests.gateway_fixtures import send

FORBIDDEN = (403, {}, b'{"error": {"type": "security_exception", "reason": "no permissions"}, "status": 403}')
_BREACH = re.compile("Content Security Policy|requires 'Trusted")  # in Chromium's words


class Console:
    def __init__(self, page, gateway_url):
        self.page, self.url, self.faults = page, f"{gateway_url}/_classmark/", []
        page.on("pageerror", lambda error: self.faults.append(error))  # Firefox's breaches too
        page.on("console", lambda said: _BREACH.search(said.text) and self.faults.append(said.text))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(self.url) or self.faults.append(sent.url))

    def open(self, view, **params):
        self.page.goto(f"{self.url}#/{view}?{urlencode(params)}")
        expect(self.page.locator(f"main > .{view}, main > .notice")).to_be_visible()
        expect(self.page.locator("[aria-busy]")).to_have_count(0)
        return self.page

    def take_faults(self, count):
        """Waits for faults that the test caused on purpose, so that they do not fail it."""
        for _ in range(900):
            if len(self.faults) >= count:
                break
            self.page.wait_for_timeout(100)
        taken, self.faults = self.faults, []
        return [str(fault) for fault in taken]

    @property
    def params(self):
        return dict(parse_qsl(self.page.evaluate("location.hash").partition("?")[2]))

    def figure(self, label):
        heading = self.page.get_by_role("heading", name=label, exact=True)
        return self.page.locator(".figure", has=heading).locator("strong")

    def ids(self, region):
        return self.page.get_by_role("region", name=region, exact=True).locator(".id").all_text_contents()


def call(gateway_url, name, /, headers=ADMIN, **body):
    return send(gateway_url, "POST", f"/_classmark/console/{name}", body, headers)
