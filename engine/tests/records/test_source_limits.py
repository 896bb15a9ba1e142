"""Past each limit of a source, a refusal that names it, under a cap on memory and time."""

import gzip
import json
import struct
import subprocess
import sys

import image_files_support as files
import tfrecord_support as tf
from image_files_support import write
from mindrecord_support import write_mindrecord

CAPPED = """
import resource, sys
import psutil
import feedline as ds

def read(source):
    try:
        return len(list(eval(source, vars(ds))))
    except ds.errors.DataError as error:
        return str(error)

ds.config.set_num_parallel_workers(1)
for sound in ("TFRecordDataset('sound')", "CSVDataset('sound.csv')"):
    assert read(sound) == 1
room = psutil.Process().memory_info().vms + (700 << 20)
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
seconds = int(sum(psutil.Process().cpu_times()[:2])) + 20
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for source in sys.argv[1:]:
    print(read(source))
"""
DEEP = "[" * 1_000_000 + "]" * 1_000_000


def mindrecord_with(path, change):
    write_mindrecord(path, {"data": {"type": "bytes"}}, [{"data": bytes(8000)}] * 4)
    content = path.read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    change(header)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + content[8:])


def test_input_past_a_limit_is_refused_within_700_mib_and_20_cpu_seconds(tmp_path):
    with open(tmp_path / "endless", "wb") as sparse:
        sparse.truncate(4 << 30)
    contents = {
        "sound": tf.record({"a": [1]}),
        "sound.csv": "a\n1\n",
        "wide.csv": "a," * 5_000_000,
        "deep.json": f'{{"notes": {DEEP}}}',
        "huge": tf.header(2**30 + 1),
        "huge.gz": gzip.compress(tf.header(2**40)) + gzip.compress(bytes(1 << 20)) * 4096,
        "hollow": tf.header(2**30) + bytes(100_000),
        "padded": tf.record({"a": [bytes(40_000), *[b""] * 40_000]}),
        "shape.json": json.dumps({"columns": {"a": {"type": "int8", "shape": [65536] * 4}}}),
        "long.mind": struct.pack("<Q", 2**27 + 1),
        "long.mind.db": "",
        "train-images-idx3-ubyte": struct.pack(">4I", 2051, 2**32 - 1, 28, 28),
        "train-labels-idx1-ubyte": struct.pack(">2I", 2049, 2**32 - 1),
    }
    for name, content in contents.items():
        write(tmp_path / name, content)
    many = {"end_row_id": 4000}
    mindrecord_with(
        tmp_path / "rows.mind", lambda h: h["page"].extend([h["page"][1] | many] * 9999)
    )
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    for name, xml in {"deep": "<a>" * 5_000_000, "laughs": f"<!DOCTYPE a [{laughs}]><a/>"}.items():
        write(files.write_voc(tmp_path / name, {"a": ""}) / "Annotations/a.xml", xml)
    cases = {
        "TextFileDataset('endless')": "limit of 67,108,864 characters",
        "CSVDataset('wide.csv')": "the limit is 250,000",
        "CLUEDataset('deep.json')": "nested too deeply",
        "ManifestDataset('deep.json')": "nested too deeply",
        "CocoDataset('.', 'deep.json')": "nested too deeply",
        "Schema('deep.json')": "recursion",
        "Schema('endless')": "limit of 64 MiB",
        "Schema('shape.json')": "limit of 2**48 values",
        "TFRecordDataset('huge')": "the limit is 1073741824",
        "TFRecordDataset('huge.gz', compression_type='GZIP')": "the limit is 1073741824",
        "TFRecordDataset('hollow')": "cut short",
        "TFRecordDataset('padded')": "limit of 1073741824 bytes",
        "MindDataset('long.mind')": "no header within the limit of 128 MiB",
        "MindDataset('rows.mind')": "more rows than it has room for",
        "MnistDataset('.')": "4294967295 records need",
        "VOCDataset('deep', 'Detection')": "nested more than 1000 deep",
        "VOCDataset('laughs', 'Detection')": "entities are not read",
    }
    command = [sys.executable, "-c", CAPPED, *cases]
    refusals = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for (source, message), refusal in zip(cases.items(), refusals, strict=True):
        assert message in refusal, source
