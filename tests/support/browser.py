"""What a person does on a page in a real browser."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def fill(page, **texts):
    for name, text in texts.items():
        page.fill(f"[name={name}]", text)
