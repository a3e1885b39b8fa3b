from typing import Any

from webapp.jobs.claims import Claim
from webapp.results.models import TrainedModel
from webapp.searches.progression import history
from webapp.searches.work import RunWork


class Export(RunWork[TrainedModel]):
    def do(self, claim: Claim) -> dict[str, Any]:
        from nas_engine.serving.export import export_model

        run = self.run
        card = export_model(run.settings, history(run), run.workspace, self.job.folder)
        return {"classes": card.classes, "summary": card.summary()}
