from django.apps import AppConfig


class UrcwConfig(AppConfig):
    name = "urcw"
    verbose_name = "Corpora"
