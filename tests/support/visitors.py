"""People who read the console's pages and press its buttons, with or without a real browser."""

from urllib.parse import parse_qs, unquote, urlsplit

import lxml.html

from tests.support.nginx import PREFIX
from tests.support.server import PASSWORD


class Page:
    def __init__(self, visitor, status, url, html):
        self.visitor, self.status, self.url, self.html = visitor, status, url, html
        self.path = unquote(urlsplit(url).path)
        self.tree = lxml.html.fromstring(self.html.replace("\r\n", "\n"))

    def text(self, xpath="//main"):
        return " ".join(" ".join(element.text_content() for element in self.tree.xpath(xpath)).split())

    def form(self, button):
        return self._button(button).xpath("ancestor::form")[0]

    def press(self, button, fields=None, /, **more):
        """Send a button's form as a browser would, with some fields changed. None leaves one out."""
        form, pressed = self.form(button), self._button(button)
        values = {**dict(form.form_values()), **{it.name: it.value for it in form.iter("textarea")}}
        values |= {**(fields or {}), **more, pressed.get("name"): pressed.get("value")}
        sent = {name: value for name, value in values.items() if name and value is not None}
        return self.visitor.open(form.action, method="POST", data=sent, headers={"Referer": self.url})

    def _button(self, label):
        [button] = self.tree.xpath("//button[normalize-space() = $label]", label=label)
        return button


class Visitor:
    """A browser with no JavaScript."""

    def __init__(self, app):
        self.client = app.test_client()

    def open(self, url, **options):
        reply = self.client.open(url, follow_redirects=True, **options)
        return Page(self, reply.status_code, reply.request.url, reply.text)

    def crawl(self, start="/"):
        """Every page that links lead to. Of the variants that a query makes of a list, one is enough."""
        pages, waiting = {}, [start]
        while waiting:
            url = waiting.pop().partition("#")[0]
            path, _, query = url.partition("?")
            if url and (key := (path, *parse_qs(query))) not in pages:
                pages[key] = self.open(url)
                waiting += pages[key].tree.xpath("//a/@href")
        return [*pages.values()]

    def log_in(self, name, at="/"):
        return self.open(at).press("Log in", username=name, password=PASSWORD)


class Tab(Page):
    """A page as a real browser shows it."""

    def __init__(self, visitor, tab, response):
        super().__init__(visitor, response.status, tab.url, tab.content())
        self._tab = tab

    def press(self, button, fields=None, /, **more):
        """A list ticks the boxes with those values."""
        for name, value in {**(fields or {}), **more}.items():
            if isinstance(value, list):
                for each in value:
                    self._tab.check(f"[name={name}][value={each}]")
            else:
                field = self._tab.locator(f"form[method=post] [name={name}]")
                field.evaluate("field => field.closest('details')?.setAttribute('open', '')")
                field.fill(value)
        with self._tab.expect_navigation() as navigation:
            self._tab.get_by_role("button", name=button, exact=True).click()
        return Tab(self.visitor, self._tab, navigation.value)

    def reload(self):
        return Tab(self.visitor, self._tab, self._tab.reload())


class BrowserVisitor(Visitor):
    """Opens each page in a new tab in the background, where it does not refresh and so goes stale."""

    def __init__(self, context, site):
        self.context, self._site = context, site
        context.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")

    def open(self, url):
        tab = self.context.new_page()
        return Tab(self, tab, tab.goto(self._site + url.removeprefix(PREFIX)))
