"""Train a small classifier on ranks that share one cache, and resume exactly after a crash.

Usage: torchrun --nproc-per-node 2 examples/train_two_ranks.py FOLDER CHECKPOINT
FOLDER holds <class>/<image> files. If CHECKPOINT exists, training continues from it.
"""

import argparse
import os
import signal
from pathlib import Path

import torch
from torch import distributed, nn

import feedline as ds
from feedline import vision

BATCH = 4
STEPS_PER_CHECKPOINT = 4


def training_batches(folder: str, cache: ds.DatasetCache) -> ds.Dataset:
    stored = [vision.Decode(), vision.Resize(40, vision.Inter.ANTIALIAS)]
    augment = [vision.RandomCrop(32), vision.RandomHorizontalFlip(), vision.ToTensor()]
    data = ds.ImageFolderDataset(folder).map(stored, "image", cache=cache)
    return data.shard_by_rank().map(augment, "image").batch(BATCH)


def classifier(classes: int) -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(512, classes))


def save(checkpoint: dict[str, object], path: Path) -> None:
    # Renaming leaves either the old checkpoint or the new one, whenever the process dies.
    partial = path.with_suffix(".partial")
    torch.save(checkpoint, partial)
    partial.replace(path)


def train(folder: str, path: Path, epochs: int, crash_at_step: int | None) -> None:
    rank = distributed.get_rank()
    ds.config.set_seed(rank)
    cache = ds.DatasetCache.shared("train-two-ranks")
    data = training_batches(folder, cache)
    loader = data.to_torch()
    model = classifier(len(data.get_class_indexing()))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}

    step = 0
    if path.exists():
        checkpoint = torch.load(path)
        step = checkpoint["step"]
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])

    replica = nn.parallel.DistributedDataParallel(model)
    for epoch in range(loader.epoch, epochs):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(replica(images), labels.long())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if step == crash_at_step:
                os.kill(os.getpid(), signal.SIGKILL)
            if rank == 0 and (step % STEPS_PER_CHECKPOINT == 0 or step == epochs * len(loader)):
                save(
                    {"step": step} | {name: part.state_dict() for name, part in parts.items()}, path
                )
        if rank == 0:
            print(
                f"epoch {epoch}: step {step}, loss {loss.item():.3f}, "
                f"{cache.get_stat().misses} images decoded by all ranks, "
                f"stalled {loader.stats().stall_share:.0%}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--crash-at-step", type=int, help="kill the ranks there, to try a resume")
    options = parser.parse_args()
    distributed.init_process_group("gloo")
    train(options.folder, options.checkpoint, options.epochs, options.crash_at_step)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
