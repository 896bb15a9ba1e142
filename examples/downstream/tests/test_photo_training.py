from functools import partial

import pytest
from photo_training import training_batches, validation_batches

from feedline_conformance import PipelineChecks


@pytest.fixture
def photos(sample_data):
    return sample_data.image_folder(rows=40).path


def test_validation_batches_do_not_change(photos, golden):
    # Resized pixels may differ by one between CPUs. The labels stay exact.
    rows = validation_batches(photos).create_dict_iterator(num_epochs=1)
    golden.check(rows, limit=3, tolerance={"image": 1})


def test_a_second_job_decodes_nothing(photos, cache_session):
    for _ in range(2):
        list(validation_batches(photos, cache := cache_session.cache()))
    assert (cache.get_stat().misses, cache.get_stat().hits) == (40, 40)


def test_batches_reach_the_device(photos, device_queue, no_leaks):
    images, labels = device_queue(validation_batches(photos)).get()
    assert (images.shape, labels.shape) == ((4, 4, 4, 3), (4,))


class TestTraining(PipelineChecks):
    row_id = "original"
    random = "gain"
    batched = True
    strict = True

    @pytest.fixture(autouse=True)
    def use_photos(self, photos):
        self.make = partial(training_batches, photos)
