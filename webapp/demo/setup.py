import time
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.files.uploadedfile import TemporaryUploadedFile

from webapp.accounts.services import add_user, sign_in_path
from webapp.datasets.models import Dataset
from webapp.datasets.services import create_dataset
from webapp.demo.cohorts import HEARTS, LESIONS, Cohort
from webapp.demo.volumes import TUMOURS, Tumours
from webapp.jobs.models import ACTIVE
from webapp.searches.models import Run
from webapp.searches.services import start_run

USER = "demo"
PATIENTS = 500
# A small, briefly trained start leaves the search something to find.
SEARCH = {
    "minutes": 1.25,
    "pretrained": False,
    "image_size": 32,
    "start_filters": 4,
    "start_epochs": 3,
    "search_rate": 0.003,
}
VOLUME_PATIENTS = 160
VOLUME_SEARCH = {"minutes": 1, "pretrained": False}


def set_up_demo() -> str:
    """Make what is missing, and give the path that signs in and opens the search."""
    user = User.objects.filter(username=USER).first() or add_user(USER)
    lesions, _ = (_dataset(user, cohort, PATIENTS) for cohort in (LESIONS, HEARTS))
    run = _search(user, lesions, SEARCH, "Demo search on synthetic lesions")
    tumours = _dataset(user, TUMOURS, VOLUME_PATIENTS)
    _search(user, tumours, VOLUME_SEARCH, "Demo search on synthetic PET, in 3D")
    return f"{sign_in_path(user)}?next={run.get_absolute_url()}"


def _search(user: User, dataset: Dataset, settings: dict[str, Any], name: str) -> Run:
    while dataset.versions.filter(status__in=ACTIVE).exists():
        time.sleep(0.1)
    run = Run.objects.filter(version__dataset=dataset, status__in=ACTIVE).first()
    return run or start_run(user, dataset, "auto", settings, name)


def _dataset(user: User, cohort: Cohort | Tumours, patients: int) -> Dataset:
    if dataset := Dataset.objects.visible_to(user).filter(name=cohort.name).first():
        return dataset
    with TemporaryUploadedFile("synthetic.zip", "application/zip", 0, None) as file:
        cohort.write(Path(file.temporary_file_path()), patients)
        return create_dataset(user, cohort.name, file=file)
