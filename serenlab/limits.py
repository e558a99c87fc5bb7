"""How often one address may knock."""

import ipaddress
import mmap
import time
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from labeling.core.worker_names import spelling
from serenlab.models import LoginAttempt

LOGIN_WINDOW = timedelta(minutes=15)
LOGINS_PER_ACCOUNT = 5
LOGINS_PER_ADDRESS = 30


def client_address(request: HttpRequest) -> str:
    """Who is calling. An IPv6 subscriber holds a whole /64, which counts as one address."""
    address = request.META.get("REMOTE_ADDR", "")
    if settings.BEHIND_PROXY:
        # Our proxy writes the last entry. The caller may have made up any before it.
        address = request.META.get("HTTP_X_FORWARDED_FOR", address).rpartition(",")[2].strip()
    if ":" in address:
        try:
            parsed = ipaddress.IPv6Address(address)
            return str(parsed.ipv4_mapped or f"{int(parsed) >> 64:x}/64")
        except ValueError:
            pass
    return address[:64]


class MinuteCounter:
    """Counts each key's requests in this minute, in fixed memory that forked processes share.

    There is no lock, and two keys may share a slot, so a count can be slightly off.
    """

    SLOTS = 2**17

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, self.SLOTS * 8)).cast("I")

    def count(self, key: str) -> int:
        cells, minute, slot = self._cells, int(time.time() // 60), hash(key) % self.SLOTS * 2
        count = cells[slot + 1] + 1 if cells[slot] == minute else 1
        cells[slot], cells[slot + 1] = minute, count
        return count


def begin_login(address: str, username: str) -> LoginAttempt | None:
    """Count a sign-in before its password is checked, so that parallel guesses count too.

    Returns None if there were too many. The limits are per address: a stranger who knows a
    username cannot lock its owner out.
    """
    LoginAttempt.objects.filter(at__lt=timezone.now() - LOGIN_WINDOW).delete()
    username = spelling(username.replace("\0", "").strip())[:150]
    attempt = LoginAttempt.objects.create(address=address, username=username)
    names = list(LoginAttempt.objects.filter(address=address).values_list("username", flat=True))
    if len(names) > LOGINS_PER_ADDRESS or names.count(username) > LOGINS_PER_ACCOUNT:
        attempt.delete()
        return None
    return attempt


def forget_failures(attempt: LoginAttempt) -> None:
    LoginAttempt.objects.filter(address=attempt.address, username=attempt.username).delete()
