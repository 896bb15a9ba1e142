"""Exception types, one for each way a caller might react."""


class PipelineError(RuntimeError):
    """A pipeline could not produce its next row."""


class DataError(PipelineError):
    """An input file is missing, damaged or not what its source expects."""


class ColumnError(PipelineError):
    """A step names a column that is absent, or two columns share a name."""


class ShapeError(PipelineError):
    """Rows that must agree in shape or dtype do not."""


class TransformError(PipelineError):
    """A transform or a user's function failed. The original exception is `__cause__`."""


class WorkerError(PipelineError):
    """A worker process died, or a function or row could not be passed to or from it."""


class ClusterError(PipelineError):
    """There is no Ray cluster, or it can no longer run tasks."""


class SinglePassError(PipelineError, TypeError):
    """A source cannot be read as often as was asked. To `tqdm`, a TypeError means no length."""


class ArgumentConflictError(RuntimeError):
    """Arguments that are each valid cannot be used together."""


class EpochsExhaustedError(RuntimeError):
    """An iterator was read after its last epoch."""


class StoppedError(RuntimeError):
    """An iterator or queue was used after its owner stopped it."""


class StateError(ValueError):
    """A saved iterator state is malformed, too new, or from another pipeline."""


class QueueDrainedError(RuntimeError):
    """A device queue was read after all that was sent had been consumed."""


class DeviceError(RuntimeError):
    """The device that was asked for is not there."""


class WaitTimeoutError(TimeoutError):
    """A device queue had no batch within the time given. Nothing is lost by asking again."""


def summary(error: BaseException) -> str:
    """An exception's text, with its type's name unless the type is one of ours."""
    return str(error) if isinstance(error, PipelineError) else f"{type(error).__name__}: {error}"
