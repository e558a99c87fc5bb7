from django.contrib import admin

from jobs.pages import Pages
from labeling.models import AuditEntry


@admin.register(AuditEntry)
class AuditAdmin(Pages):
    list_display = ["at", "by", "action", "study", "batch", "worker", "detail_text"]
    list_display_links = None
    list_filter = ["study", "batch", "action"]
    list_select_related = ["study", "batch", "worker"]
    search_fields = ["by", "detail"]

    @admin.display(description="detail")
    def detail_text(self, entry: AuditEntry) -> str:
        return entry.detail
