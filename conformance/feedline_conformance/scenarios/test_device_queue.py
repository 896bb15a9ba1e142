"""A producer that feeds a queue in the background, and a consumer that takes a batch per step."""

from ..catalog import scenario
from ..driver.engine import PROMPT, Engine
from ..goldens.reference import normalized_cifar
from ..samples import SampleData
from .support.checks import assert_close, raises
from .support.cifar import BATCH_SIZE, training_batches


@scenario(
    "device_queue.consume-beyond-produce",
    "Exactly the batches that were sent arrive; the next fetch is a prompt RuntimeError",
    "test_tdt_consume_beyond_produce",
)
def test_consume_beyond_produce(engine: Engine, sample_data: SampleData) -> None:
    cifar = sample_data.cifar10(rows=700)
    queue = engine.send(training_batches(cifar.source(num_samples=640)).then("device_que"), 1)
    assert_close(queue.get(10), normalized_cifar(cifar.rows[:640], BATCH_SIZE))
    for _ in range(2):
        with raises("RuntimeError"):
            queue.get(1, deadline=PROMPT)


@scenario(
    "device_queue.produce-beyond-consume",
    "A consumer may take only the first batches; the abandoned producer lets the process exit",
    "test_tdt_produce_beyond_consume",
)
def test_produce_beyond_consume(engine: Engine, sample_data: SampleData) -> None:
    cifar = sample_data.cifar10(rows=100 * BATCH_SIZE)
    queue = engine.send(training_batches(cifar.source()).then("device_que"), 1)
    assert_close(queue.get(10), normalized_cifar(cifar.rows[: 10 * BATCH_SIZE], BATCH_SIZE))
    engine.exit()
