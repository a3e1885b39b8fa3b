from django.apps import AppConfig


class HousekeepingConfig(AppConfig):
    name = "webapp.housekeeping"

    def ready(self) -> None:
        from webapp.housekeeping.sweeping import sweep_when_due
        from webapp.jobs.reconciler import reconciling

        reconciling.connect(sweep_when_due)
