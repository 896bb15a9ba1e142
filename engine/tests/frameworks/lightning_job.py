"""Fits in Lightning, then again from each checkpoint. As a script, on two ranks."""

import json
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import feedline as ds

ROWS = 24


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = []

    def on_fit_start(self):
        ds.config.set_seed(10 + self.global_rank)

    def training_step(self, batch, index):
        self.seen.append(batch[0].tolist())
        return (self.weight - batch[0].mean()) ** 2

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(resume=None, checkpoints=None, **options):
    """The batches seen and the final weight. A value's fraction is its augmentation."""
    data = ds.range(ROWS).shuffle(ROWS).shard_by_rank().shuffle(4)
    loader = data.map(lambda x: x + ds.rng().random()).batch(4).to_torch()
    # Before a launch of Lightning's own, the first rank cannot know that it is one of several.
    assert len(loader)
    next(iter(loader))
    model = Recorder()
    lightning.Trainer(
        accelerator="cpu",
        max_epochs=3,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=bool(checkpoints),
        callbacks=checkpoints and ModelCheckpoint(filename="{step}", save_top_k=-1, **checkpoints),
        **options,
    ).fit(model, loader, ckpt_path=resume)
    return model.seen, model.weight.item()


if __name__ == "__main__":
    folder, job = Path(sys.argv[1]), {"devices": 2, "strategy": "ddp"}
    whole = fit(checkpoints={"dirpath": folder, "every_n_train_steps": 4}, **job)
    resumed = fit(folder / "step=4.ckpt", **job)
    (folder / f"{torch.distributed.get_rank()}.json").write_text(json.dumps([whole, resumed]))
