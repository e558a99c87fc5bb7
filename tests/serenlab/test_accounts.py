import io
import re

import pytest
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.urls import reverse

from tests.conftest import PASSWORD


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ("viewer", [True, False, False, False]),
        ("researcher", [True, True, False, False]),
        ("owner", [True, True, True, True]),
    ],
)
def test_permissions_follow_the_role(client_as, role, expected):
    names = ["urcw.view_corpus", "urcw.add_corpus", "auth.view_user", "auth.change_user"]
    user = client_as(role).user
    assert [user.has_perm(name) for name in names] == expected
    user.is_active = False
    assert not user.has_perm(names[0])


def test_the_first_account_is_an_owner_and_the_next_a_researcher(command):
    first, second = command("add_user", "ada"), command("add_user", "b@lab.test")
    assert (first["role"], second["role"]) == ("owner", "researcher")
    assert authenticate(username="ada", password=first["password"]).is_superuser


def test_a_forgotten_password_is_reset_from_the_command_line(command, monkeypatch):
    old = command("add_user", "ada")["password"]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\n"))
    result = command("add_user", "ada", "--reset", "--password-stdin")
    assert result == {"name": "ada", "role": "owner"}
    assert authenticate(username="ada", password=old) is None
    assert authenticate(username="ada", password=PASSWORD)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ADA"], "already an account"),
        (["two words"], "Enter a valid username"),
        (["b", "--password-stdin"], "too short"),
        (["b", "--reset"], "no account named 'b'"),
    ],
)
def test_a_bad_account_is_refused_and_not_made(command, monkeypatch, arguments, message):
    command("add_user", "ada")
    monkeypatch.setattr("sys.stdin", io.StringIO("short\n"))
    with pytest.raises(CommandError, match=message):
        command("add_user", *arguments)
    assert User.objects.count() == 1


def test_an_owner_adds_promotes_and_bars_a_colleague(client_as, client):
    owner = client_as("owner")
    assert 'name="role"' in owner.get(reverse("admin:auth_user_add")).text
    form = {"name": "bo", "role": "viewer"}
    page = owner.post(reverse("admin:auth_user_add"), form, follow=True).text
    assert client.login(username="bo", password=re.search(r'id="password">(.*?)<', page)[1])
    bo = User.objects.get(username="bo")
    assert not bo.has_perm("jobs.change_job")
    assert "permission" not in owner.get(reverse("admin:auth_user_change", args=[bo.pk])).text

    set_role = reverse("admin:auth_user_set_role", args=[bo.pk])
    owner.post(set_role, {"role": "researcher", "active": "on"})
    assert User.objects.get(username="bo").has_perm("jobs.change_job")
    assert client.get("/admin/").status_code == 200
    owner.post(set_role, {"role": "researcher"})
    assert client.get("/admin/").status_code == 302


def test_a_reset_password_signs_its_user_out(client_as):
    viewer = client_as("viewer")
    client_as("owner").post(reverse("admin:auth_user_reset_password", args=[viewer.user.pk]))
    assert viewer.get("/admin/").status_code == 302


@pytest.mark.parametrize("whose", ["viewer", "owner"])
def test_a_reset_password_is_shown_once_and_a_reload_keeps_it(client_as, whose):
    user, owner = client_as(whose).user, client_as("owner")
    shown_at = owner.post(reverse("admin:auth_user_reset_password", args=[user.pk])).url
    password = re.search(r'id="password">(.*?)<', owner.get(shown_at).text)[1]
    assert password not in owner.get(shown_at, follow=True).text
    assert authenticate(username=whose, password=password) == user


@pytest.mark.parametrize("change", [{"role": "viewer", "active": "on"}, {"role": "owner"}])
def test_the_last_owner_stays_an_owner(client_as, change):
    owner = client_as("owner")
    url = reverse("admin:auth_user_set_role", args=[owner.user.pk])
    assert "is the only owner" in owner.post(url, change, follow=True).text
    assert User.objects.filter(is_superuser=True, is_active=True).exists()


def test_a_viewer_changes_their_own_password(client_as):
    new = "another long password"
    form = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
    assert client_as("viewer").post(reverse("admin:password_change"), form).status_code == 302
    assert authenticate(username="viewer", password=new)
