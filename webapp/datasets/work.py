from typing import Any

from nas_engine.data.importing import read_dataset
from nas_engine.data.options import ImportOptions
from webapp.datasets.models import DatasetVersion
from webapp.jobs.claims import Claim, Work


class Import(Work[DatasetVersion]):
    def do(self, claim: Claim) -> dict[str, Any]:
        dataset, options = self.job.dataset, ImportOptions(**self.job.options)
        manifest = read_dataset(dataset.upload, options, claim.progress, dataset.file_name)
        manifest.save(self.job.manifest_path)
        return {"summary": manifest.summary()}
