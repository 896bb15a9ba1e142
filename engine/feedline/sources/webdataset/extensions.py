"""What the extensions of members mean. Any other member is read as bytes."""

KEY = "__key__"
TEXTS = ("txt", "text", "transcript", "json", "jsn")
INTEGERS = ("cls", "cls2", "index", "inx", "id")
IMAGES = ("jpg", "jpeg", "png", "gif", "webp", "bmp", "tif", "tiff", "ppm", "pgm", "pbm", "img")


def choices(column: str) -> list[str]:
    """The extensions that may fill a column such as "jpg;png", in order of preference."""
    return [each.encode().lower().decode() for each in column.split(";")]


def kind_of(column: str) -> str:
    """The extension that says how a column is read, as "png" does in "mask.png;mask.jpg"."""
    return choices(column)[0].rpartition(".")[2]


def check_choices(column: str) -> None:
    kinds = [kind_of(each) for each in choices(column)]
    if len({(kind in TEXTS, kind in INTEGERS, kind == "npy") for kind in kinds}) > 1:
        raise ValueError(f"columns_list: the extensions of {column!r} are not read as one type")
