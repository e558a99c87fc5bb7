"""The pages that import a corpus and show it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from django.contrib import admin, messages
from django.core import signing
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from jobs.errors import UserError
from jobs.files import drop_upload
from jobs.pages import Pages, page, show_job
from jobs.services import jobs_for
from urcw import services
from urcw.forms import NO_COLUMN, ROLES, ColumnsForm, ImportForm
from urcw.models import Corpus
from urcw.uploads import keep_files

ROWS_SHOWN = 5
PREVIEW_LIFE = timedelta(hours=12)


@admin.register(Corpus)
class CorpusAdmin(Pages):
    list_display = ["name", "state", "review_count", "user_count", "item_count", "created_at"]
    add_label = "Import reviews"
    empty_text = "A corpus is a collection of reviews to mine. Import one to begin."
    search_fields = ["name"]

    @admin.display(description="state")
    def state(self, corpus: Corpus) -> str:
        return "Indexed" if corpus.indexed else "Searchable" if corpus.ready else "Importing"

    @admin.display(description="reviews", ordering="reviews")
    def review_count(self, corpus: Corpus) -> str:
        return f"{corpus.reviews:,}"

    @admin.display(description="users", ordering="users")
    def user_count(self, corpus: Corpus) -> str:
        return f"{corpus.users:,}"

    @admin.display(description="items", ordering="items")
    def item_count(self, corpus: Corpus) -> str:
        return f"{corpus.items:,}"

    def add(self, request: HttpRequest) -> HttpResponseBase | None:
        def receive(form: ImportForm) -> HttpResponseBase:
            from urcw.core.preview import preview_of

            data = form.cleaned_data
            paths, items = keep_files(data["files"]), keep_files(data["items"])
            given: dict[str, Any] = {"name": data["name"], "paths": list(map(str, paths))}
            given["items"] = str(items[0]) if items else None
            try:
                seen = preview_of(paths)
                if seen.recognised and not seen.error and not data["preview"]:
                    return show_job(services.start_import(**given, by=request.user))
            except UserError:
                for path in paths + items:
                    drop_upload(path)
                raise
            return self._columns_page(request, given, signing.dumps(given, salt=__name__), {})

        return self.form_page(
            request,
            ImportForm,
            receive,
            title="Import a corpus",
            submit="Import",
            intro="Amazon, Goodreads, Yelp and SerenLens files are recognised. For any other, "
            "you choose the columns next.",
        )

    @page("add", detail=False, post=True)
    def columns(self, request: HttpRequest) -> HttpResponseBase:
        # The files' paths pass through the browser, so they are signed.
        token = request.POST.get("files", "")
        try:
            given = signing.loads(token, salt=__name__, max_age=PREVIEW_LIFE)
        except signing.BadSignature:
            raise UserError("That preview has expired. Choose the files again.") from None
        return self._columns_page(request, given, token, request.POST)

    def _columns_page(
        self, request: HttpRequest, given: dict[str, Any], token: str, posted: Any
    ) -> HttpResponseBase:
        from urcw.core.preview import preview_of
        from urcw.core.reviews import Reading

        paths = list(map(Path, given["paths"]))
        seen = preview_of(paths)
        initial = dict.fromkeys(ROLES, NO_COLUMN) | seen.columns | {"name": given["name"]}
        form = ColumnsForm(posted or None, names=seen.names, initial=initial)
        if form.is_valid():
            try:
                seen = preview_of(paths, Reading(**form.reading()))
                if "import" in posted and not seen.error:
                    given |= form.reading() | {"name": form.cleaned_data["name"]}
                    return show_job(services.start_import(**given, by=request.user))
            except UserError as error:
                form.add_error(None, str(error))
        context = {"form": form, "seen": seen, "reviews": _dated(seen.rows), "token": token}
        context["file_columns"] = seen.first_values()
        return self.render(request, "urcw/columns.html", None, title="Check the columns", **context)

    def detail(self, request: HttpRequest, corpus: Corpus) -> HttpResponse:
        job = jobs_for(corpus).filter(parent=None).first()
        context: dict[str, Any] = {"job": job if job and job.state != job.State.DONE else None}
        if corpus.ready:
            from urcw.core.ingest import lacks_index

            store = services.open_store(corpus)
            context["indexed"] = corpus.indexed and not any(map(lacks_index, store.shards))
            context["reviews"] = _dated(store.take(range(min(store.rows, ROWS_SHOWN))).to_pylist())
            context["times"] = [_moment(time) for time in corpus.report["times"] or ()]
            context["minings"] = corpus.minings.filter(ready=True)[:10]
        return self.render(request, "urcw/corpus.html", corpus, **context)

    @page("view")
    def skipped(self, request: HttpRequest, corpus: Corpus) -> FileResponse:
        from urcw.core.store import SKIPPED

        if not corpus.ready:
            raise Http404
        return FileResponse(
            (services.corpus_folder(corpus) / SKIPPED).open("rb"), as_attachment=True
        )

    @page("change", post=True)
    def build_index(self, request: HttpRequest, corpus: Corpus) -> HttpResponse:
        return show_job(services.start_indexing(corpus, request.user))

    @page("delete", post=True)
    def remove(self, request: HttpRequest, corpus: Corpus) -> HttpResponse:
        services.delete_unused(corpus)
        messages.success(request, f"Deleted “{corpus}”.")
        return redirect("admin:urcw_corpus_changelist")


def _moment(seconds: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def _dated(reviews: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        review | {"moment": None if review["timestamp"] is None else _moment(review["timestamp"])}
        for review in reviews
    ]
