"""One rank: reports the shards that it reads above a shared cache, under a seed of its own."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch.distributed

import feedline as ds
from feedline.transforms import TypeCast

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
ds.config.set_seed(rank)
cache = ds.DatasetCache.shared("ranks")
source = ds.NumpySlicesDataset({"value": np.arange(21)}).map(TypeCast(np.int32), cache=cache)
loader = source.shard_by_rank().map(lambda x: x + ds.rng().random()).batch(4).to_torch()
epochs = [[batch.tolist() for (batch,) in loader]]
torch.distributed.init_process_group("gloo")
epochs.append([batch.tolist() for (batch,) in loader])
try:
    refusal = None
    list(ds.range(10).split([8, 2])[0].shard_by_rank().to_torch())
except ds.errors.ArgumentConflictError as error:
    refusal = str(error)
torch.distributed.barrier()
report = {
    "epochs": epochs,
    "length": len(loader),
    "hits": cache.get_stat().hits,
    "workers": ds.config.get_num_parallel_workers(),
    "refusal": refusal,
}
(folder / f"{rank}.json").write_text(json.dumps(report))
torch.distributed.destroy_process_group()
