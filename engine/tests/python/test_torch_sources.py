import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from PIL import Image

import feedline as ds

pytestmark = pytest.mark.extras


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_map_style_dataset_gives_what_a_data_loader_does(torch):
    data = torch.utils.data
    source = data.Subset(data.TensorDataset(torch.rand(30, 3), torch.arange(30)), range(3, 28))
    expected = [{"x": x.numpy(), "y": y.numpy()} for x, y in data.DataLoader(source, 4)]
    dataset = ds.GeneratorDataset(source, ["x", "y"], shuffle=False)
    assert_same_rows(rows_of(dataset.batch(4)), expected)
    assert_same_rows(
        rows_of(ds.NumpySlicesDataset(source[:], ["x", "y"], shuffle=False).batch(4)), expected
    )


def test_a_subset_of_a_dataset_that_reuses_its_tensor(torch):
    shared = torch.zeros(1)

    class Reusing(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return shared.fill_(index)

    source = torch.utils.data.Subset(Reusing(), range(99))
    assert column_of(ds.GeneratorDataset(source, "value", shuffle=False)) == [
        [i] for i in range(99)
    ]


def test_an_iterable_dataset_with_a_length_is_streamed(torch):
    class Photos(torch.utils.data.IterableDataset):
        def __len__(self):
            return 3

        def __iter__(self):
            return ((Image.new("RGB", (4, 2), (i, 0, 0)), torch.tensor(i)) for i in range(3))

    dataset = ds.GeneratorDataset(Photos(), ["image", "label"]).map(lambda image: image.split()[0])
    expected = [{"image": np.full((2, 4), i, np.uint8), "label": i} for i in range(3)]
    assert_same_rows(rows_of(dataset), expected)


def test_processes_seed_torch_for_each_row(torch):
    class Noise(torch.utils.data.Dataset):
        def __len__(self):
            return 40

        def __getitem__(self, index):
            return torch.rand((), dtype=torch.float64)

    ds.config.set_seed(2)
    dataset = ds.GeneratorDataset(Noise(), "value", num_parallel_workers=2)
    values = column_of(dataset)
    assert len(set(values)) == 40
    assert column_of(dataset.skip(15)) == values[15:]
