from collections import Counter
from itertools import islice
from typing import Any

from nas_engine.core import trees
from nas_engine.data.messages import naming
from nas_engine.data.readers.sources import is_zip
from nas_engine.serving.contents import open_contents
from nas_engine.serving.many import predict_many
from nas_engine.serving.predictor import Predictor
from nas_engine.serving.region import Region
from webapp.jobs.claims import Claim, Work
from webapp.jobs.models import ACTIVE
from webapp.predictions.models import Batch, Prediction

# On SQLite, every other writer waits for each transaction.
ROWS_AT_ONCE = 1000


class PredictMany(Work[Batch]):
    def do(self, claim: Claim) -> dict[str, Any]:
        batch = self.job
        first, *more = islice(batch.folder.iterdir(), 2)
        source = first if not more and first.is_file() and is_zip(first) else batch.folder
        predictor = Predictor(batch.model.folder)
        with naming(batch.name), open_contents(source, predictor.recipe) as contents:
            answers, skipped = predict_many(
                predictor, contents, Region(), claim.progress, batch.anyway
            )
        common = {"model": batch.model, "user": batch.user, "batch": batch}
        found = [answer for answer in answers if "label" in answer]
        with claim.held():
            batch.predictions.all().delete()
        for start in range(0, len(found), ROWS_AT_ONCE):
            rows = [Prediction(**common, **each) for each in found[start : start + ROWS_AT_ONCE]]
            with claim.held():
                Prediction.objects.bulk_create(rows)
        refused = [answer for answer in answers if "error" in answer]
        counts = dict(
            Counter("with an estimate" if "value" in each else each["label"] for each in found)
        )
        return {"counts": counts, "refused": refused, "skipped": skipped}

    def settled(self) -> None:
        if not Batch.objects.filter(pk=self.job.pk, status__in=ACTIVE).exists():
            trees.remove(self.job.folder)
