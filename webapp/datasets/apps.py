from django.apps import AppConfig


class DatasetsConfig(AppConfig):
    name = "webapp.datasets"

    def ready(self) -> None:
        from webapp.datasets.intake import delete_abandoned_uploads
        from webapp.jobs.reconciler import reconciling

        reconciling.connect(delete_abandoned_uploads)
