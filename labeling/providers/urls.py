from django.urls import path, re_path

from labeling.providers import views

app_name = "markets"
urlpatterns = [
    path("probe/<slug:key>/", views.probe, name="probe"),
    re_path(r"^rehearsal/(?P<key>[0-9a-f]{32})(?P<page>/.*)$", views.rehearsal, name="rehearsal"),
]
