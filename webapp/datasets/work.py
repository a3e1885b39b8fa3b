from typing import Any

from nas_engine.core.files import staged
from nas_engine.data.messages import naming
from nas_engine.data.questions import Question
from webapp.datasets.copying import copy_dataset
from webapp.datasets.intake import allowed_origin
from webapp.datasets.models import DatasetVersion
from webapp.jobs.claims import Claim, Work


class Import(Work[DatasetVersion]):
    def do(self, claim: Claim) -> dict[str, Any]:
        dataset = self.job.dataset
        if not dataset.originals.exists():
            origin = allowed_origin(dataset.origin)
            with naming(dataset.file_name):
                dataset.left_behind = copy_dataset(origin, dataset.originals, claim.progress)
            dataset.save(update_fields=["left_behind"])
        try:
            manifest = self.job.read(claim.progress)
        except Question as asked:
            with claim.held():
                DatasetVersion.objects.filter(pk=self.job.pk).update(question=asked.as_json())
            raise
        manifest.problems += dataset.left_behind
        for count in ("total", "skipped"):
            manifest.files[count] += len(dataset.left_behind)
        # A cancelled attempt may have been discarded, and its number given to another.
        with staged(self.job.manifest_path, claim.held) as draft:
            manifest.save(draft)
        return {"summary": manifest.summary()}
