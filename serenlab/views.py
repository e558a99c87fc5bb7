"""The health check, and Django's pages for signing in and changing a password."""

from django.contrib import admin
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from jobs.services import silent_services
from labeling.engine.audit import audit_account
from serenlab.limits import LOGIN_WINDOW, begin_login, client_address, forget_failures


@never_cache
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """200 while pages can be served. With ?all, only while every background process lives too."""
    try:
        silent = silent_services()
    except DatabaseError:
        return JsonResponse({"status": "down"}, status=503)
    status = 503 if silent and "all" in request.GET else 200
    return JsonResponse({"status": "degraded" if silent else "ok", "silent": silent}, status=status)


@never_cache
def login(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return admin.site.login(request)
    attempt = begin_login(client_address(request), request.POST.get("username", ""))
    if attempt is None:
        seconds = int(LOGIN_WINDOW.total_seconds())
        response = render(request, "pages/locked_out.html", {"minutes": seconds // 60}, status=429)
        response["Retry-After"] = seconds
        return response
    response = admin.site.login(request)
    if response.status_code == 302:
        forget_failures(attempt)
    return response


def password_change(request: HttpRequest) -> HttpResponse:
    response = admin.site.password_change(request)
    if response.status_code == 302:
        audit_account("changed their password", request.user, str(request.user))
    return response
