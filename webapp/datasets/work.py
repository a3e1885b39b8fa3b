from typing import Any

from nas_engine.data.copying import copy_dataset
from nas_engine.data.importing import read_dataset
from nas_engine.data.messages import naming
from nas_engine.data.options import ImportOptions
from webapp.datasets.intake import allowed_origin
from webapp.datasets.models import DatasetVersion
from webapp.jobs.claims import Claim, Work


class Import(Work[DatasetVersion]):
    def do(self, claim: Claim) -> dict[str, Any]:
        dataset, options = self.job.dataset, ImportOptions(**self.job.options)
        if not dataset.originals.exists():
            origin = allowed_origin(dataset.origin)
            with naming(dataset.file_name):
                dataset.left_behind = copy_dataset(origin, dataset.originals, claim.progress)
            dataset.save(update_fields=["left_behind"])
        manifest = read_dataset(dataset.source, options, claim.progress, dataset.file_name)
        manifest.problems += dataset.left_behind
        for count in ("total", "skipped"):
            manifest.files[count] += len(dataset.left_behind)
        manifest.save(self.job.manifest_path)
        return {"summary": manifest.summary()}
