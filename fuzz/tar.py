"""Fuzzes the reader of WebDataset's tar shards.

    python fuzz/tar.py -max_total_time=60

Each input is a list of edits to a sound archive. Checksums are usually mended afterwards, or few
inputs would get past the first header. Anything but rows or a DataError is a finding.
"""

import io
import tarfile

import atheris
import libfuzzer
import numpy as np

with atheris.instrument_imports(
    include=[f"feedline.sources.webdataset.{each}" for each in ("archive", "samples", "npy")],
    exclude=["feedline", "feedline.sources.webdataset.tar_kernels"],
):
    from feedline import storage
    from feedline.errors import DataError
    from feedline.sources.webdataset.archive import Place, chunks_of_stream
    from feedline.sources.webdataset.samples import Parser

PARSER = Parser(("__key__", "bin", "cls", "npy", "txt"), exhaustive=True)


def sound_archive(format: int) -> bytes:
    np.save(array := io.BytesIO(), np.ones((2, 3), np.int16))
    contents = {"bin": b"\xff" * 9, "cls": b"-12\n", "npy": array.getvalue(), "txt": b"text"}
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for key in ("a", f"{'d' * 80}/{'é' * 30}"):
            for extension, content in contents.items():
                header = tarfile.TarInfo(f"{key}.{extension}")
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
    return file.getvalue()


ARCHIVES = list(map(sound_archive, (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)))


def edited(edits: bytes) -> bytes:
    take = atheris.FuzzedDataProvider(edits)
    data = bytearray(take.PickValueInList(ARCHIVES))
    headers = [at for at in range(0, len(data), 512) if data[at + 257 : at + 262] == b"ustar"]
    mend, cut = take.ConsumeIntInRange(0, 7) > 0, take.ConsumeIntInRange(-len(data), len(data))
    while take.remaining_bytes():
        at = take.PickValueInList(headers) + take.PickValueInList([0, 124, 156, 345, 512, 560])
        at += take.ConsumeIntInRange(0, 15)
        patch = take.ConsumeBytes(take.ConsumeIntInRange(1, 12))
        data[at : at + len(patch)] = patch
    for at in headers if mend else ():
        data[at + 148 : at + 156] = b" " * 8
        data[at + 148 : at + 155] = b"%06o\0" % sum(data[at : at + 512])
    return bytes(data[:cut] if cut > 0 else data)


def read(edits: bytes) -> None:
    data = edited(edits)
    try:
        for chunk in chunks_of_stream(Place(storage.File("a", len(data), "")), io.BytesIO(data)):
            block = PARSER.parse(chunk).settle()
            for failure in (block.failure, block.row_values()[1]):
                if failure and not isinstance(failure, DataError):
                    raise failure
    except DataError:
        pass


if __name__ == "__main__":
    libfuzzer.fuzz(read, [b""], 4096)
