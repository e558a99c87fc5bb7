"""The limits on every request, and the short way to the workers' pages."""

from collections.abc import Callable
from typing import cast

from django.conf import settings
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse
from django.urls import resolve

from serenlab.limits import MinuteCounter, client_address

Handler = Callable[[HttpRequest], HttpResponse]

SMALL_REQUEST_BYTES = 128 * 2**10


def refusal(status: int, text: str, retry_after: int | None = None) -> HttpResponse:
    headers = {"Retry-After": retry_after} if retry_after else {}
    return HttpResponse(text, "text/plain; charset=utf-8", status, headers=headers)


def _size(request: HttpRequest) -> int:
    length = request.META.get("CONTENT_LENGTH", "")
    return int(length) if length.isdecimal() else 0


def _call_view(request: HttpRequest) -> HttpResponse:
    match = request.resolver_match = resolve(request.path_info)
    response = match.func(request, *match.args, **match.kwargs)
    return response.render() if isinstance(response, SimpleTemplateResponse) else response


def worker_pages(get_response: Handler) -> Handler:
    """Serve /work/ without the middleware listed after this one.

    A worker is known by the token in the address, so these pages have no session, user, CSRF
    cookie or messages. They are also the only pages that another site may frame.
    """
    counter = MinuteCounter()
    call_view = cast(Handler, convert_exception_to_response(_call_view))

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/work/"):
            return get_response(request)
        if counter.count(client_address(request)) > settings.WORK_REQUESTS_PER_MINUTE:
            text = "Too many requests from your network. Wait a minute, then reload this page."
            response = refusal(429, text, retry_after=60)
        elif _size(request) > SMALL_REQUEST_BYTES:
            response = refusal(413, "That is too much text. Go back and shorten it.")
        else:
            response = call_view(request)
        response.setdefault("Referrer-Policy", "no-referrer")
        return response

    return middleware


def size_limits(get_response: Handler) -> Handler:
    """Refuse a large request unread. Only people who are signed in may upload."""

    def middleware(request: HttpRequest) -> HttpResponse:
        size = _size(request)
        if size > SMALL_REQUEST_BYTES and not request.user.is_authenticated:
            return refusal(413, "Sign in before you upload a file.")
        if size > settings.MAX_UPLOAD_BYTES + SMALL_REQUEST_BYTES:
            return refusal(
                413,
                f"An upload may be {settings.MAX_UPLOAD_BYTES // 2**20} MB at most. Put a larger "
                "file in the server's inbox folder, or import it with the serenlab command.",
            )
        return get_response(request)

    return middleware
