"""A producer that feeds a queue in the background, and a consumer that takes a batch per step."""

from ..catalog import scenario
from ..driver.engine import PROMPT, Engine
from ..goldens.reference import batches, normalized_cifar
from ..protocol.pipeline import Function
from ..samples import SampleData
from .support.checks import assert_close, assert_rows, raises
from .support.cifar import BATCH_SIZE, cifar_file, training_batches
from .support.slices import ROWS, source


@scenario(
    "device_queue.epochs",
    "The batches of every epoch that was sent arrive in order; the next fetch is a prompt error",
)
def test_epochs(engine: Engine) -> None:
    queue = engine.send(source(shuffle=False).batch(16).then("device_que"), 2)
    by_position = [{"0": batch["id"], "1": batch["value"]} for batch in batches(ROWS, 16)]
    assert_rows(queue.get(6), by_position * 2)
    with raises("Exception"):
        queue.get(1, deadline=PROMPT)


@scenario(
    "device_queue.consume-beyond-produce",
    "Exactly the batches that were sent arrive; the next fetch is a prompt RuntimeError",
    "test_tdt_consume_beyond_produce",
)
def test_consume_beyond_produce(engine: Engine, sample_data: SampleData) -> None:
    cifar = cifar_file(sample_data, 640)
    queue = engine.send(training_batches(cifar.source()).then("device_que"), 1)
    assert_close(queue.get(10), normalized_cifar(cifar.rows, BATCH_SIZE))
    for _ in range(2):
        with raises("RuntimeError"):
            queue.get(1, deadline=PROMPT)


@scenario(
    "device_queue.produce-beyond-consume",
    "A consumer may take only the first batches; the abandoned producer lets the process exit",
    "test_tdt_produce_beyond_consume",
)
def test_produce_beyond_consume(engine: Engine, sample_data: SampleData) -> None:
    cifar = cifar_file(sample_data, 100 * BATCH_SIZE)
    queue = engine.send(training_batches(cifar.source()).then("device_que"), 1)
    assert_close(queue.get(10), normalized_cifar(cifar.rows[: 10 * BATCH_SIZE], BATCH_SIZE))
    engine.exit()


@scenario("device_queue.producer-error", "The producer's error reaches the consumer, with its text")
def test_producer_error(engine: Engine) -> None:
    failing = source(shuffle=False).map("id", Function("fail_at", (25,)))
    queue = engine.send(failing.batch(8).then("device_que"), 1)
    with raises("Exception", "a planned failure"):
        queue.get(5, deadline=PROMPT)
