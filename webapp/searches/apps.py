from django.apps import AppConfig


class SearchesConfig(AppConfig):
    name = "webapp.searches"

    def ready(self) -> None:
        from webapp.jobs.reconciler import reconciling
        from webapp.searches.progression import advance_idle_runs

        reconciling.connect(advance_idle_runs)
