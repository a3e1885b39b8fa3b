from functools import lru_cache
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import TemporaryUploadedFile

from nas_engine.serving.predictor import Predictor
from nas_engine.serving.region import Region
from nas_engine.validation import validate
from webapp.predictions.models import Prediction
from webapp.results.models import TrainedModel

# A model folder never changes, so a loaded one stays good.
load_predictor = lru_cache(maxsize=8)(Predictor)


def predict(
    model: TrainedModel,
    user: Any,
    file: TemporaryUploadedFile,
    mask: TemporaryUploadedFile | None = None,
    box: str = "",
    slices: str = "",
) -> Prediction:
    predictor, region = (
        load_predictor(model.folder),
        validate(Region, {"box": box, "slices": slices}),
    )
    scan = predictor.recipe.load(
        Path(file.temporary_file_path()),
        Path(mask.temporary_file_path()) if mask else None,
        name=file.name,
        mask_name=mask.name if mask else None,
        **dict(region),
    )
    return model.predictions.create(user=user, file=str(file.name), **predictor.predict(scan))
