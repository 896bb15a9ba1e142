"""The situations between a producer and a consumer, at each queue depth and batch size.

A change here makes saved baselines meaningless, so it raises `baseline.VERSION`.
"""

from dataclasses import dataclass
from typing import Literal

DEPTHS = (2, 8, 32)
BATCH_SIZES = (16, 256)
ROW_SHAPE = (32, 32)
#: Without pauses, a few batches pass too quickly to be timed.
_UNPACED_ROWS = 32768
_PACED_BATCHES = 64


@dataclass(frozen=True)
class Situation:
    name: str
    description: str
    #: Seconds that the producer sleeps, once in `burst` batches.
    producer_pause: float = 0.0
    burst: int = 1
    #: Seconds that the consumer sleeps after each batch, as a loop does that waits for a device.
    consumer_pause: float = 0.0
    #: Whether the consumer lets the queue fill, off the clock, each time before it empties it.
    prefilled: bool = False
    ending: Literal["exact", "asks for more", "leaves early"] = "exact"


SITUATIONS = {
    situation.name: situation
    for situation in (
        Situation("produce-only", "The consumer takes batches as fast as they come"),
        Situation("consume-only", "The consumer empties a queue that is full", prefilled=True),
        Situation("balanced", "Each side takes 2 ms a batch", 0.002, consumer_pause=0.002),
        Situation("slow-consumer", "The consumer takes 5 ms a batch", consumer_pause=0.005),
        Situation(
            "bursty-producer",
            "The producer halts for 24 ms every 8 batches; the consumer takes 2 ms a batch",
            producer_pause=0.024,
            burst=8,
            consumer_pause=0.002,
        ),
        Situation(
            "consume-beyond-produce",
            "The consumer, at 1 ms a batch, asks for one more than was sent",
            consumer_pause=0.001,
            ending="asks for more",
        ),
        Situation(
            "produce-beyond-consume",
            "The consumer, at 1 ms a batch, leaves half-way and releases the producer",
            consumer_pause=0.001,
            ending="leaves early",
        ),
    )
}


@dataclass(frozen=True)
class Workload:
    situation: Situation
    depth: int
    batch_size: int

    @property
    def id(self) -> str:
        return f"benchmark.{self.situation.name}.batch-{self.batch_size}.depth-{self.depth}"

    @property
    def batches_taken(self) -> int:
        paced = self.situation.consumer_pause or self.situation.prefilled
        return _PACED_BATCHES if paced else _UNPACED_ROWS // self.batch_size

    @property
    def rows_sent(self) -> int:
        leaves = self.situation.ending == "leaves early"
        return self.batches_taken * self.batch_size * (2 if leaves else 1)


WORKLOADS = [
    Workload(situation, depth, batch_size)
    for situation in SITUATIONS.values()
    for batch_size in BATCH_SIZES
    for depth in DEPTHS
]
