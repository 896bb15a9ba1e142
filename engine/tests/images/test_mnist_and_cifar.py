import struct

import pytest
from engine_support import assert_same_rows, column_of, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st
from image_files_support import write, write_cifar, write_mnist

import feedline as ds
from feedline.errors import DataError

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
CIFAR100 = ("coarse_label", "fine_label")


def test_mnist_usages(tmp_path):
    train, test = write_mnist(tmp_path, "train", 5), write_mnist(tmp_path, "t10k", 3)
    write(tmp_path / f"{IMAGES}.gz", b"kept beside the unpacked file")
    for usage, expected in {"train": train, "test": test, None: test + train}.items():
        assert_same_rows(rows_of(ds.MnistDataset(tmp_path, usage, shuffle=False)), expected)


def test_mnist_names_with_a_dot(tmp_path):
    expected = write_mnist(tmp_path, "train", 2)
    for name in (IMAGES, LABELS):
        (tmp_path / name).rename(tmp_path / name.replace("-idx", ".idx"))
    assert_same_rows(rows_of(ds.MnistDataset(tmp_path, shuffle=False)), expected)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (IMAGES, lambda data: data[:-1], "has 3935 bytes, but its 5 records need 3936"),
        (IMAGES, lambda data: data[:6], "header 2051, a count, 28, 28"),
        (IMAGES, lambda data: struct.pack(">4I", 2051, 2**32 - 1, 28, 28), "has 16 bytes"),
        (LABELS, lambda data: b"\x1f\x8b" + data[2:], "header 2049.*compressed"),
        (LABELS, lambda data: struct.pack(">2I", 2049, 1) + b"\0", "5 images, but .* 1 labels"),
    ],
)
def test_a_damaged_mnist_file_is_named(tmp_path, name, change, message):
    write_mnist(tmp_path, "train", 5)
    write(tmp_path / name, change((tmp_path / name).read_bytes()))
    with pytest.raises(DataError, match=message) as raised:
        rows_of(ds.MnistDataset(tmp_path))
    assert name in str(raised.value)


def test_absent_mnist_files(tmp_path):
    write_mnist(tmp_path, "train", 2)
    with pytest.raises(DataError, match=r"no valid data.*t10k-images"):
        rows_of(ds.MnistDataset(tmp_path, "test"))
    (tmp_path / LABELS).unlink()
    with pytest.raises(DataError, match=f"{LABELS} is missing"):
        rows_of(ds.MnistDataset(tmp_path))
    write(tmp_path / f"{LABELS}.gz", b"")
    with pytest.raises(DataError, match=r"\.gz is compressed; unpack it"):
        rows_of(ds.MnistDataset(tmp_path))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(name=st.sampled_from([IMAGES, LABELS]), at=st.integers(0, 15), flip=st.integers(1, 255))
def test_any_change_to_an_mnist_header_is_refused(tmp_path_factory, name, at, flip):
    root = tmp_path_factory.mktemp("mnist")
    write_mnist(root, "train", 3)
    data = bytearray((root / name).read_bytes())
    data[at % 8 if name == LABELS else at] ^= flip
    write(root / name, data)
    with pytest.raises(DataError, match=name):
        rows_of(ds.MnistDataset(root))


def test_cifar10_usages_with_any_number_of_records(tmp_path):
    second = write_cifar(tmp_path / "data_batch_2.bin", 2)
    train = write_cifar(tmp_path / "data_batch_1.bin", 3) + second
    test = write_cifar(tmp_path / "test_batch.bin", 4)
    for name in ("batches.meta.txt", "._data_batch_1.bin", "cifar-10-batches.bin/x"):
        write(tmp_path / name, "no records")
    for usage, expected in {"train": train, "test": test, "all": train + test}.items():
        assert_same_rows(rows_of(ds.Cifar10Dataset(tmp_path, usage, shuffle=False)), expected)


def test_cifar100_usages(tmp_path):
    train = write_cifar(tmp_path / "train.bin", 3, CIFAR100)
    test = write_cifar(tmp_path / "test.bin", 2, CIFAR100)
    for usage, expected in {"train": train, "test": test, None: test + train}.items():
        assert_same_rows(rows_of(ds.Cifar100Dataset(tmp_path, usage, shuffle=False)), expected)


@pytest.mark.parametrize(
    ("asked", "column"), [("label", "coarse_label"), ("fine_label", "fine_label")]
)
def test_pk_sampler_on_cifar100(tmp_path, asked, column):
    written = write_cifar(tmp_path / "test.bin", 12, CIFAR100)
    data = ds.Cifar100Dataset(tmp_path, sampler=ds.PKSampler(2, class_column=asked))
    assert column_of(data, column) == sorted([*{row[column] for row in written}] * 2)


def test_the_wrong_cifar_is_named(tmp_path):
    with pytest.raises(DataError, match=r"Cifar10Dataset: no valid data.*binary version"):
        rows_of(ds.Cifar10Dataset(tmp_path))
    write_cifar(tmp_path / "test_batch.bin", 2)
    with pytest.raises(DataError, match=r"test_batch\.bin has 6146 bytes.*3074-byte"):
        rows_of(ds.Cifar100Dataset(tmp_path))
    write(tmp_path / "data_batch_1.bin", b"")
    with pytest.raises(DataError, match=r"data_batch_1\.bin has 0 bytes"):
        rows_of(ds.Cifar10Dataset(tmp_path))


def test_a_failing_map_names_the_record_and_its_file(tmp_path):
    write_cifar(tmp_path / "data_batch_1.bin", 3)
    write_cifar(tmp_path / "data_batch_2.bin", 2)
    data = ds.Cifar10Dataset(tmp_path, sampler=[4]).map(lambda image: 1 / 0)
    with pytest.raises(RuntimeError, match=r"record 1 of .*data_batch_2\.bin"):
        rows_of(data)
