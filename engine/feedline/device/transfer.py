"""The sender's side of a device queue."""

import uuid
from typing import Any, NoReturn

import numpy as np

from feedline import arguments, config
from feedline.device.queue import DeviceQueue
from feedline.errors import ArgumentConflictError
from feedline.execution import getters
from feedline.execution.iterators import RowIterator, as_lists
from feedline.plan.node import Node


class Transfer:
    """What `device_que()` returns. Consumers find its queue by `queue_name`."""

    def __init__(
        self, plan: Node, send_epoch_end: bool, data_info: bool, queue_name: str, device: str
    ) -> None:
        self._plan = plan
        self._send_epoch_end = arguments.flag("send_epoch_end", send_epoch_end)
        self._data_info = arguments.flag("create_data_info_queue", data_info)
        self.device = arguments.choice("device", device, ["cpu"])
        self.queue_name = arguments.instance("queue_name", queue_name, str) or str(uuid.uuid4())
        self._queue = DeviceQueue(self.queue_name, config.get_prefetch_size())

    def send(self, num_epochs: int = -1) -> None:
        """Start to fill the queue in the background. Sending again starts over."""
        epochs = arguments.count_or_endless("num_epochs", num_epochs)
        self._queue.start(RowIterator(self._plan, as_lists, epochs), epochs, self._send_epoch_end)

    def stop_send(self) -> None:
        """Pause the producer. What is in the queue can still be taken."""
        if producer := self._queue.producer:
            producer.allowed.clear()

    def continue_send(self) -> None:
        if producer := self._queue.producer:
            producer.allowed.set()

    def release(self) -> None:
        """Stop the producer, free the name and end every consumer's wait with an error."""
        self._queue.release()

    def get_data_info(self) -> tuple[list[np.dtype[Any]], list[list[int]]]:
        """The types and shapes of the next batch."""
        if not self._data_info:
            raise ArgumentConflictError("get_data_info needs create_data_info_queue=True")
        batch = self._queue.peek()
        return [column.dtype for column in batch], [list(column.shape) for column in batch]

    def get_dataset_size(self) -> int:
        with getters.probe(self._plan) as at:
            return getters.count_rows(self._plan, at)

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise ArgumentConflictError(
            "a transfer only sends; read it through DeviceQueue.attach(transfer.queue_name), "
            "or ask the dataset that it was made from"
        )

    __iter__ = create_dict_iterator = create_tuple_iterator = _refuse
    output_shapes = output_types = _refuse
