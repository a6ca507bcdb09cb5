"""The console in real Chromium."""

import shutil

from playwright.sync_api import expect

from tests.support import need

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
MARKUP = "<img src=x onerror=alert(1)>"


def launch(playwright):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium on PATH")
    return playwright.chromium.launch(executable_path=program, args=FLAGS)


class Tab:
    """A page of one hub's console. `faults` holds all that should never happen in it."""

    def __init__(self, context, hub):
        self.hub = hub
        self.page = page = context.new_page()
        self.faults = []
        self.requests = []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append("a script ran"), dialog.dismiss()))
        page.on("console", self._printed)
        page.on("request", self._asked)

    def _printed(self, message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            self.faults.append(message.text)

    def _asked(self, request):
        self.requests.append(request)
        if not request.url.removeprefix("blob:").startswith(f"{self.hub.url}/"):
            self.faults.append(f"it loaded {request.url}")

    def sign_in(self):
        """Returns once the totals show, and so once the live connection is open."""
        self.page.goto(f"{self.hub.url}/#token={self.hub.admin_token}")
        expect(self.page.get_by_text("in all").first).to_be_visible()

    def visit(self, title):
        self.page.get_by_role("navigation").get_by_role("link", name=title).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)
        return self.page


def part(within, label):
    return within.get_by_label(label, exact=True)


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()
