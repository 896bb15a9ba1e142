"""The data pipelines of a photo classifier."""

import feedline as ds
from feedline import transforms, vision


def validation_batches(folder, cache=None):
    photos = ds.ImageFolderDataset(folder, shuffle=False, decode=True)
    return photos.map(vision.Resize((4, 4)), "image", cache=cache).batch(4)


def brighten(image):
    """Returns the draw too, so that a test can see whether draws repeat."""
    gain = ds.rng().uniform(0.8, 1.2)
    return image * gain, gain


def training_batches(folder, seed, workers, shard_id, num_shards, cache):
    ds.config.set_seed(seed)
    photos = ds.ImageFolderDataset(
        folder, decode=True, num_shards=num_shards, shard_id=shard_id, cache=cache
    )
    photos = photos.map(transforms.Duplicate(), "image", ["image", "original"])
    return photos.map(brighten, "image", ["image", "gain"], num_parallel_workers=workers).batch(8)
