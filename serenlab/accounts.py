"""Accounts, and what each of the three roles may do."""

import logging
import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import models, transaction

from jobs.errors import UserError
from serenlab.models import LoginAttempt

logger = logging.getLogger(__name__)


class Role(models.TextChoices):
    """An owner is a Django superuser. The other roles are groups of the same name."""

    VIEWER = "viewer", "Viewer: reads results and downloads datasets"
    RESEARCHER = "researcher", "Researcher: runs studies, spends budgets and trains"
    OWNER = "owner", "Owner: a researcher who also manages users"


def role_of(user: User) -> str | None:
    if user.is_superuser:
        return Role.OWNER.value
    names = {group.name for group in user.groups.all()}
    return next((role.value for role in (Role.RESEARCHER, Role.VIEWER) if role in names), None)


class RoleBackend(ModelBackend):
    """Derives permissions from the role, so that a new model needs no grants."""

    def _role(self, user: Any, app_label: str) -> str | None:
        if not user.is_active or app_label not in settings.OWN_APPS:
            return None
        if not hasattr(user, "_role_cache"):
            user._role_cache = role_of(user)
        return user._role_cache

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        app_label, _, codename = perm.partition(".")
        if role := self._role(user_obj, app_label):
            return role != Role.VIEWER or codename.startswith("view_")
        return super().has_perm(user_obj, perm, obj)

    def has_module_perms(self, user_obj: Any, app_label: str) -> bool:
        return bool(self._role(user_obj, app_label)) or super().has_module_perms(
            user_obj, app_label
        )


def new_password() -> str:
    """About 79 bits, in letters that are hard to misread."""
    alphabet = "abcdefghjkmnpqrstuvwxyz23456789"
    return "-".join("".join(secrets.choice(alphabet) for _ in range(4)) for _ in range(4))


def find_user(name: str) -> User:
    if user := User.objects.filter(username__iexact=name).first():
        return user
    raise UserError(f"There is no account named {name!r}.")


@transaction.atomic
def add_user(name: str, role: str | None, password: str) -> User:
    """Without a role, the first account is an owner and any other a researcher."""
    role = role or (Role.RESEARCHER if User.objects.exists() else Role.OWNER)
    user = User(username=User.normalize_username(name), is_staff=True)
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from None
    if User.objects.filter(username__iexact=user.username).exists():
        raise UserError(f"There is already an account named {name!r}.")
    set_password(user, password)
    set_role(user, role)
    return user


def set_password(user: User, password: str) -> None:
    """This signs the user out everywhere, and lifts a lock-out after failed sign-ins."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from None
    user.set_password(password)
    user.save()
    LoginAttempt.objects.filter(username=user.username.lower()).delete()


@transaction.atomic
def set_role(user: User, role: str, *, active: bool = True) -> None:
    """Give a role, or with `active` off, bar the account. Its name stays in the audit trail."""
    owners = list(User.objects.select_for_update().filter(is_superuser=True, is_active=True))
    if owners == [user] and not (active and role == Role.OWNER):
        raise UserError(f"{user} is the only owner. Make someone else an owner first.")
    user.is_superuser, user.is_active = role == Role.OWNER, active
    user.save(update_fields=["is_superuser", "is_active"])
    user.groups.set([] if user.is_superuser else [Group.objects.get_or_create(name=role)[0]])
    logger.info("account %s is now %s", user.pk, role if active else "barred")
