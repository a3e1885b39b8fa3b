from django.apps import AppConfig


class ResultsConfig(AppConfig):
    name = "webapp.results"

    def ready(self) -> None:
        from webapp.results.services import conclude
        from webapp.searches.progression import trials_over

        trials_over.connect(conclude)
