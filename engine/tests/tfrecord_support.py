"""Writes TFRecord files with the protobuf library and a plain CRC."""

import struct

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def _example_class(packed):
    """`tf.train.Example`, declared here so that TensorFlow is not needed."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")

    def add(message, name, number, kind, repeated=False, **more):
        kinds = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
        label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
        return message.field.add(name=name, number=number, label=label, **kinds, **more)

    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    lists = {"bytes": _Field.TYPE_BYTES, "float": _Field.TYPE_FLOAT, "int64": _Field.TYPE_INT64}
    for number, (name, kind) in enumerate(lists.items(), 1):
        values = add(file.message_type.add(name=f"{name}List"), "value", 1, kind, repeated=True)
        if name != "bytes":
            values.options.packed = packed
        add(feature, f"{name}_list", number, f".{name}List", oneof_index=0)
    features = file.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    add(entry, "key", 1, _Field.TYPE_STRING)
    add(entry, "value", 2, ".Feature")
    add(features, "feature", 1, ".Features.FeatureEntry", repeated=True)
    add(file.message_type.add(name="Example"), "features", 1, ".Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


Example, UnpackedExample = _example_class(True), _example_class(False)


def example(features, kind=Example):
    """A payload from lists of bytes, floats or ints. An empty list has no type."""
    message = kind()
    for name, values in features.items():
        feature = message.features.feature[name]
        if values:
            field = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
            getattr(feature, field).value.extend(values)
    return message.SerializeToString()


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def header(length):
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


def record(payload):
    """A framed record, from a payload or from the features of one."""
    payload = example(payload) if isinstance(payload, dict) else payload
    return header(len(payload)) + payload + masked_crc(payload)


def write_records(path, payloads):
    path.write_bytes(b"".join(map(record, payloads)))
    return path
