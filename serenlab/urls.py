from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from serenlab import views

admin.autodiscover()

urlpatterns = [
    path("work/", include("labeling.work.urls")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("health/", views.health, name="health"),
    path("admin/login/", views.login),
    path("admin/", admin.site.urls),
]
