"""A profile in the Trace Event Format, which Perfetto and chrome://tracing open."""

from typing import Any

from feedline.inspection.profiling.profile import Profile
from feedline.inspection.tracing.tracer import Kernel

# Of each pass. Viewers slow down beyond this, and later events only repeat the earlier ones.
_MOST_EVENTS = 50_000


def chrome_trace(profile: Profile) -> dict[str, Any]:
    """Each pass is shown as a process, with a track for each thread."""
    origin = min(span.began for each in profile.passes.values() for span in each.spans)
    events: list[dict[str, Any]] = []
    for pid, (title, reading) in enumerate(profile.passes.items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": title}})
        threads: dict[str, int] = {}
        for span in sorted(reading.spans, key=lambda span: span.began)[:_MOST_EVENTS]:
            owner = span.owner
            kind = "start-up" if isinstance(owner, str) else "step"
            events.append(
                {
                    "ph": "X",
                    "name": owner if isinstance(owner, str) else owner.name,
                    "cat": "fused" if isinstance(owner, Kernel) else kind,
                    "pid": pid,
                    "tid": threads.setdefault(span.thread, len(threads) + 1),
                    "ts": round((span.began - origin) * 1e6, 3),
                    "dur": round(span.seconds * 1e6, 3),
                    "args": {"rows": span.rows, "own_us": round(span.cost * 1e6, 3)},
                }
            )
        events += [
            {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}
            for name, tid in threads.items()
        ]
    return {"traceEvents": events, "displayTimeUnit": "ms"}
