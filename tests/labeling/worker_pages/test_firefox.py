"""Reload, Back and a lost connection in Firefox, whose history and forms differ from Chromium's.

Playwright cannot drive an ordinary Firefox, so these tests use Selenium.
"""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from labeling.models import Hit
from tests.conftest import require
from tests.labeling.browser import right_option
from tests.labeling.crowd import make_batch, ready

NO_BACKGROUND_TRAFFIC = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
}


@pytest.fixture
def firefox(monkeypatch):
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = require(
        shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox"
    )
    options.add_argument("-headless")
    options.enable_bidi = True
    for name, value in NO_BACKGROUND_TRAFFIC.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(
        require(shutil.which("geckodriver"), "geckodriver"),
        env=os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
    )
    with webdriver.Firefox(options, service) as browser:
        yield browser


def wait_for(browser, text):
    """While one page gives way to the next, the driver may fail to read either."""
    wait = WebDriverWait(browser, 60, poll_frequency=0.1, ignored_exceptions=[WebDriverException])
    wait.until(lambda _: text in browser.find_element(By.TAG_NAME, "main").text, f"No “{text}”")


def press(browser, label):
    browser.find_element(By.XPATH, f"//button[.='{label}']").click()


def answer(browser, **answers):
    for name, value in answers.items():
        browser.find_element(By.CSS_SELECTOR, f"[name={name}][value={value}]").click()


def answered(browser):
    chosen = browser.find_elements(By.CSS_SELECTOR, ".review :checked")
    return [option.get_attribute("value") for option in chosen]


def pass_checks(browser):
    for check in browser.find_elements(By.CSS_SELECTOR, "fieldset.item"):
        right = right_option(check.text)
        check.find_element(By.XPATH, f".//label[normalize-space()='{right}']").click()


def set_offline(browser, offline):
    browser.emulation.set_network_conditions(offline=offline, user_contexts=["default"])


def saved_answers():
    return list(Hit.objects.filter(state="done").order_by("pk").values_list("answers", flat=True))


@pytest.fixture
def in_a_hit(firefox, live_server):
    visit = ready(make_batch(6, reviews_per_hit=2))
    firefox.get(f"{live_server.url.replace('localhost', '127.0.0.1')}/work/{visit.token}/")
    press(firefox, "Start a HIT")
    wait_for(firefox, "min left")
    return firefox


def test_reload_and_back_lose_no_answer_and_send_none_twice(in_a_hit):
    browser = in_a_hit
    answer(browser, r0="no")
    browser.refresh()
    wait_for(browser, "min left")
    assert answered(browser) == ["no"]

    answer(browser, r1="yes")
    browser.find_element(By.PARTIAL_LINK_TEXT, "Withdraw").click()
    wait_for(browser, "Stay in the study")
    browser.back()
    wait_for(browser, "min left")
    assert answered(browser) == ["no", "yes"]

    pass_checks(browser)
    press(browser, "Submit and start the next")
    wait_for(browser, "Your previous HIT is saved")
    assert answered(browser) == []
    second = browser.current_url
    answer(browser, r0="skip")
    browser.back()
    wait_for(browser, "min left")
    assert (browser.current_url, answered(browser)) == (second, ["skip"])
    assert saved_answers() == [[False, True]]
    assert Hit.objects.count() == 2


def test_answers_outlast_a_lost_connection(in_a_hit):
    browser = in_a_hit
    answer(browser, r0="yes", r1="yes")
    pass_checks(browser)
    set_offline(browser, True)
    press(browser, "Submit and start the next")
    wait_for(browser, "we keep trying")
    assert saved_answers() == []
    set_offline(browser, False)
    wait_for(browser, "Your previous HIT is saved")

    answer(browser, r0="yes", r1="yes")
    pass_checks(browser)
    set_offline(browser, True)
    press(browser, "Submit and stop")
    wait_for(browser, "we keep trying")
    answer(browser, r0="no")
    wait_for(browser, "not sent")
    set_offline(browser, False)
    browser.refresh()
    wait_for(browser, "min left")
    press(browser, "Submit and stop")
    wait_for(browser, "Your answers are saved")
    assert saved_answers() == [[True, True], [False, True]]
