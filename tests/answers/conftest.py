"""One trained model of each kind. Tests that change one work on a copy."""

import pytest

import nas_engine
from tests.answers import cohorts
from tests.support import TINY


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    def train(data, **settings):
        out = tmp_path_factory.mktemp("trained") / "run"
        model = nas_engine.train_network(data, out, "start", quiet=True, **TINY, **settings).model
        # These tests are about files, and send pictures of anything.
        model.card.model_copy(update={"familiar": None}).save(model.folder)
        return model

    return train


@pytest.fixture(scope="session")
def outlined(tmp_path_factory):
    return cohorts.outlined_pictures(tmp_path_factory.mktemp("outlined"))


@pytest.fixture(scope="session")
def volumes(tmp_path_factory):
    return cohorts.outlined_volumes(tmp_path_factory.mktemp("volumes"))


@pytest.fixture(scope="session")
def picture_model(trained, lesions):
    return trained(lesions)


@pytest.fixture(scope="session")
def grey_model(trained, hearts):
    return trained(hearts)


@pytest.fixture(scope="session")
def crop_model(trained, outlined):
    return trained(outlined, crop="mask")


@pytest.fixture(scope="session")
def volume_model(trained, volumes):
    return trained(volumes, crop="mask", whole_scans=False)
