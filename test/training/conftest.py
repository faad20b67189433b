import pytest

from support.training_scenes import write_yolo_dataset


@pytest.fixture(scope="session")
def dataset_path(tmp_path_factory):
    return write_yolo_dataset(tmp_path_factory.mktemp("dataset"))
