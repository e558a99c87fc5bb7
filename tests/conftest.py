import io
import json
import os
import shutil

import pytest
from django.core.management import call_command


def require(found, what):
    """Skip where a real part is absent, except in CI, where every part must be there."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


@pytest.fixture(autouse=True)
def home(settings, tmp_path):
    """Each test gets its own data folder."""
    settings.SERENLAB_HOME = tmp_path / "home"
    settings.SERENLAB_HOME.mkdir()
    settings.SERENLAB_INBOX = settings.SERENLAB_HOME / "inbox"
    files = {"location": settings.SERENLAB_HOME / "files"}
    default = settings.STORAGES["default"] | {"OPTIONS": files}
    settings.STORAGES = settings.STORAGES | {"default": default}
    return settings.SERENLAB_HOME


@pytest.fixture
def command(db):
    """Run a `serenlab` command in this process, and return what --json prints."""

    def run(*arguments):
        out = io.StringIO()
        call_command(*map(str, arguments), "--json", stdout=out, stderr=io.StringIO())
        return json.loads(out.getvalue())

    return run


@pytest.fixture
def chromium():
    from playwright.sync_api import sync_playwright

    path = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    # Playwright keeps an event loop in this thread, which Django mistakes for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()
