import os
from datetime import timedelta

import pytest
from django.db.models import F
from django.http import HttpResponse
from django.test import Client
from django.urls import path

from serenlab import limits, urls
from serenlab.models import LoginAttempt
from tests.conftest import PASSWORD

urlpatterns = [
    path("work/echo/", lambda request: HttpResponse(str(hasattr(request, "session")))),
    path("work/broken/<token>/", lambda request, token: 1 / 0),
    *urls.urlpatterns,
]
pytestmark = [pytest.mark.urls(__name__), pytest.mark.django_db]


@pytest.fixture
def clock(monkeypatch):
    now = [6000.0]
    monkeypatch.setattr(limits, "time", type("Clock", (), {"time": lambda: now[0]}))
    return now


def sign_in(name, password="wrong", address="192.0.2.1"):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post("/admin/login/", form).status_code


def test_five_failures_lock_one_address_out_of_an_account_for_a_while(client_as):
    client_as("owner")
    assert [sign_in(name) for name in ["owner", " Owner "] * 3] == [200] * 5 + [429]
    assert sign_in("owner", PASSWORD) == 429
    assert sign_in("owner", PASSWORD, address="192.0.2.2") == 302
    LoginAttempt.objects.update(at=F("at") - timedelta(minutes=16))
    assert sign_in("owner", PASSWORD) == 302


def test_one_address_cannot_try_many_accounts():
    assert [sign_in(f"user{n}") for n in range(31)] == [200] * 30 + [429]


def test_successful_sign_ins_do_not_count(client_as):
    client_as("owner")
    assert {sign_in("owner", PASSWORD) for _ in range(8)} == {302}


@pytest.mark.parametrize(
    ("proxy", "remote", "forwarded", "expected"),
    [
        (False, "192.0.2.1", "198.51.100.9", "192.0.2.1"),
        (True, "127.0.0.1", "made-up, 198.51.100.9", "198.51.100.9"),
        (False, "2001:db8:0:1::7", "", "20010db800000001/64"),
        (False, "::ffff:192.0.2.1", "", "192.0.2.1"),
    ],
)
def test_only_our_own_proxy_is_believed(rf, settings, proxy, remote, forwarded, expected):
    settings.BEHIND_PROXY = proxy
    request = rf.get("/", REMOTE_ADDR=remote, HTTP_X_FORWARDED_FOR=forwarded)
    assert limits.client_address(request) == expected


def test_a_flood_of_worker_requests_stops_only_its_own_address(client, settings, clock):
    settings.WORK_REQUESTS_PER_MINUTE = 3
    assert [client.get("/work/echo/").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert client.get("/work/echo/", REMOTE_ADDR="192.0.2.2").status_code == 200
    assert client.get("/admin/login/").status_code == 200
    clock[0] += 60
    assert client.get("/work/echo/").status_code == 200


def test_a_lecture_hall_behind_one_address_is_not_stopped(client, clock):
    students, requests_in_the_first_minute = 200, 10
    replies = [client.get("/work/echo/") for _ in range(students * requests_in_the_first_minute)]
    assert {reply.status_code for reply in replies} == {200}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_web_processes_share_one_count(clock):
    counter = limits.MinuteCounter()
    if (child := os.fork()) == 0:
        os._exit(counter.count("192.0.2.1"))
    os.waitpid(child, 0)
    assert counter.count("192.0.2.1") == 2


def test_worker_pages_need_no_cookie_leak_no_referrer_and_may_be_framed(django_assert_num_queries):
    with django_assert_num_queries(0):
        response = Client(enforce_csrf_checks=True).post("/work/echo/")
    assert (response.status_code, response.text, dict(response.cookies)) == (200, "False", {})
    assert response["Referrer-Policy"] == "no-referrer"
    assert "X-Frame-Options" not in response


def test_a_crash_on_a_worker_page_shows_a_plain_page_and_logs_no_token(caplog):
    from jobs.logs import Formatter

    caplog.handler.setFormatter(Formatter())
    token = "t0ken" * 5
    response = Client(raise_request_exception=False).get(f"/work/broken/{token}/")
    assert response.status_code == 500
    assert "Something went wrong on our side" in response.text
    assert "ZeroDivisionError" in caplog.text
    assert token not in caplog.text


@pytest.mark.parametrize(
    ("role", "address", "megabytes", "status"),
    [
        (None, "/work/echo/", 0.1, 200),
        (None, "/work/echo/", 0.2, 413),
        (None, "/admin/login/", 0.2, 413),
        ("researcher", "/admin/jobs/job/", 200, 200),
        ("researcher", "/admin/jobs/job/", 201, 413),
    ],
)
def test_an_oversized_request_is_refused_unread(
    client, client_as, role, address, megabytes, status
):
    client = client_as(role) if role else client
    length = str(int(megabytes * 2**20))
    assert client.generic("GET", address, CONTENT_LENGTH=length).status_code == status
