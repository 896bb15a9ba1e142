"""The sender's side of a device queue."""

import uuid
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from feedline import arguments
from feedline.device.devices import Device
from feedline.device.link import Link
from feedline.device.producer import Parcels
from feedline.device.queue import DeviceQueue, queue_depth
from feedline.errors import ArgumentConflictError
from feedline.iteration.size import Size
from feedline.plan.node import Node


class Transfer:
    """What `device_que()` returns. Consumers find its queue by `queue_name`."""

    def __init__(
        self,
        plan: Node,
        send_epoch_end: bool,
        data_info: bool,
        queue_name: str,
        device: object,
        depth: int | None,
    ) -> None:
        self._plan = plan
        self._send_epoch_end = arguments.flag("send_epoch_end", send_epoch_end)
        self._data_info = arguments.flag("create_data_info_queue", data_info)
        self.device, self._device = str(device), Device.named(device)
        self.queue_name = arguments.instance("queue_name", queue_name, str) or str(uuid.uuid4())
        self._queue = DeviceQueue(self.queue_name, queue_depth(depth))
        self._resume_at: Mapping[str, Any] | None = None

    def send(self, num_epochs: int = -1) -> None:
        """Start to fill the queue in the background. Sending again starts over."""
        epochs = arguments.count_or_endless("num_epochs", num_epochs)
        parcels = Parcels(self._plan, self._device.link(), epochs)
        if self._resume_at:
            parcels.load_state_dict(self._resume_at)
        self._resume_at = None
        self._queue.start(parcels, self._send_epoch_end)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch consumed, or the one that was just loaded."""
        return dict(self._resume_at or self._queue.state_dict())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next `send()` start at a saved position. Its epochs still count from 0."""
        Parcels(self._plan, Link(), None).load_state_dict(state)
        self._resume_at = dict(state)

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

    def get_data_info(self) -> tuple[list[Any], list[list[int]]]:
        """The types and shapes of the next batch."""
        if not self._data_info:
            raise ArgumentConflictError("get_data_info needs create_data_info_queue=True")
        typed = [each if hasattr(each, "dtype") else np.array(each) for each in self._queue.peek()]
        return [column.dtype for column in typed], [list(column.shape) for column in typed]

    def get_dataset_size(self) -> int:
        return Size().of(self._plan)

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise ArgumentConflictError(
            "a transfer only sends; read it through DeviceQueue.attach(transfer.queue_name), "
            "or ask the dataset that it was made from"
        )

    __iter__ = create_dict_iterator = create_tuple_iterator = _refuse
    output_shapes = output_types = _refuse
