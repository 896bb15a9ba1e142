"""The faults, one to a round.

A round's first client is held in the middle of filling or reading a cache. Others then start, most
of them on the same cache, and once they are under way the fault strikes. The last two start after
it. The seed fixes every choice, though not how the processes interleave.
"""

import collections
import contextlib
import functools
import itertools
import os
import queue
import random
import time
from pathlib import Path

import psutil
from cache_support import private_address

import feedline as ds
from cache_chaos.jobs import LOST, Job
from cache_chaos.machine import Client, Server, SpillDisk, cache_holdings, processes_naming
from cache_chaos.pipelines import FILES, SIZE_MIB, Inputs, Pipeline, Reading, uncached_order

CLIENTS = 8
LONGEST_WAIT = 10
FAULTS = ("kill filler", "kill reader", "kill server", "destroy session", "edit input", "fill disk")
_START_SECONDS = 120


def run_chaos(seed, faults):
    """Returns the run's figures. Raises AssertionError at the first thing that goes wrong."""
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, ds.config.settings, "seed", ds.config.settings.seed)
        ds.config.set_seed(0)
        chaos = Chaos(seed, stack.enter_context(private_address()), stack)
        chaos.warm_up()
        began = time.monotonic()
        plan = list(itertools.islice(itertools.cycle(FAULTS), faults))
        chaos.random.shuffle(plan)
        for number, fault in enumerate(plan, 1):
            try:
                chaos.play(fault, number)
            except AssertionError as error:
                error.add_note(f"Seed {seed}, fault {number}: {fault}")
                raise
        chaos.check_nothing_is_left()
        return {
            "seed": seed,
            "faults": collections.Counter(plan),
            "full disk": "tmpfs" if chaos.disk.mounted else "file size limit",
            **dict(sorted(chaos.tally.items())),
            "longest wait after a fault, s": chaos.longest_waits,
            "duration, s": round(time.monotonic() - began),
        }


class Chaos:
    def __init__(self, seed, address, stack):
        self.random = random.Random(seed)
        self.tally = collections.Counter()
        self.longest_waits = dict.fromkeys(FAULTS, 0)
        self.folder = address.directory
        self.inputs = {kind: Inputs(self.folder, kind) for kind in FILES}
        self.order = functools.cache(functools.partial(uncached_order, self.folder))
        # A server that a client starts spills to the user's cache folder, so all do.
        self.disk = SpillDisk(Path(os.environ["XDG_CACHE_HOME"], "feedline"))
        stack.callback(self.disk.close)
        self.events, self.jobs, self.idle, self.clients = queue.SimpleQueue(), {}, set(), []
        stack.callback(lambda: [client.kill() for client in self.clients])
        self.replace_clients()
        self.fresh_client_fds = psutil.Process(self.clients[0].process.pid).num_fds()
        self.server = Server(address)
        self.server.start()
        self.fresh_server_fds = self.server.process.num_fds()
        self.session = self.server.call("create_session")
        self.recent = collections.deque(maxlen=3)
        self.target = None

    def wait(self, condition, what, seconds=LONGEST_WAIT):
        deadline = time.monotonic() + seconds
        while not condition():
            waiting = [str(job) for job in self.jobs.values() if not job.over]
            assert time.monotonic() < deadline, f"waited over {seconds} s for {what}: {waiting}"
            self.listen(0.05)

    def listen(self, seconds):
        with contextlib.suppress(queue.Empty):
            while True:
                client, report = self.events.get(timeout=seconds)
                seconds = 0
                if client in self.jobs:
                    self.jobs[client].hear(**report)
                elif report["event"] == "idle":
                    self.idle.add(client)

    def replace_clients(self):
        self.clients[:] = [client for client in self.clients if client.process.returncode is None]
        for _ in range(CLIENTS - len(self.clients)):
            self.clients.append(Client(self.folder, self.events))
        self.wait(lambda: self.idle.issuperset(self.clients), "clients to start", _START_SECONDS)

    def start(self, client, pipeline, fault, hold_computing=None, hold_reading=None):
        choose = self.random.choice
        reading = Reading(choose([False, True]), choose([None, 0, 1]), choose([False, False, True]))
        order = self.order(pipeline.kind, reading)
        job = self.jobs[client] = Job(client, pipeline, reading, order, self.inputs[pipeline.kind])
        hit = fault == "kill server" or (fault, pipeline.session) == (
            "destroy session",
            self.target,
        )
        if hit and not reading.fallback:
            job.excuses |= LOST
        if fault == "fill disk" and pipeline.kind == "stream" and pipeline.spilling:
            job.excuses.add("CacheFullError")
        if fault == "edit input" and pipeline.kind == "stream":
            job.excuses.add("CacheError")  # it cannot go on from the middle of an edited file
        limited = fault == "fill disk" and not self.disk.mounted
        holds = {"hold_computing": hold_computing, "hold_reading": hold_reading}
        limit = {"file_size_limit": (SIZE_MIB << 20) * limited}
        client.send({"pipeline": pipeline, "reading": reading} | holds | limit)
        return job

    def read_undisturbed(self, kind, limited):
        job = self.start(self.clients[0], Pipeline(kind, 0, self.session, limited, limited), None)
        self.wait(lambda: job.over, "an epoch with no fault", _START_SECONDS)
        self.jobs = {}

    def warm_up(self):
        """In a fresh checkout, eight clients would otherwise compile the same kernels at once."""
        for kind, limited in itertools.product(FILES, (False, True)):
            self.read_undisturbed(kind, limited)

    def new_pipeline(self, fault, edition):
        limits = [(False, False), (False, False), (True, True), (True, False)]
        limited, spilling = (True, True) if fault == "fill disk" else self.random.choice(limits)
        session = self.random.choice([self.session, "red", "blue"])
        pipeline = Pipeline(self.random.choice(list(FILES)), edition, session, limited, spilling)
        unreadable = fault == "kill reader" and pipeline.too_large
        return pipeline._replace(spilling=True) if unreadable else pipeline

    def play(self, fault, number):
        pipeline = self.new_pipeline(fault, number)
        self.target = pipeline.session
        first, *others = self.random.sample(self.clients, CLIENTS)
        filling = fault in ("kill filler", "fill disk") or (
            fault != "kill reader" and (pipeline.too_large or self.random.random() < 0.5)
        )
        # Past the rows that `cached` computes twice, and before memory is full.
        hold = {"hold_computing" if filling else "hold_reading": self.random.randrange(10, 28)}
        held = self.start(first, pipeline, fault, **hold)
        self.wait(lambda: "held" in held.events, "the first client to get under way")
        self.recent.append(pipeline)
        choices = [self.random.choice([*self.recent, *[pipeline] * 3]) for _ in others]
        early = [self.start(*pair, fault) for pair in zip(others[2:], choices[2:], strict=True)]
        self.wait(lambda: all("began" in job.events for job in early), "the others to begin")
        # They may be stuck behind the first, which is one of the cases wanted.
        patience = time.monotonic() + 0.1
        self.wait(lambda: any(job.rows for job in early) or time.monotonic() > patience, "a row")

        struck = time.monotonic()
        self.strike(fault, held)
        for client, choice in zip(others[:2], choices[:2], strict=True):
            self.start(client, choice, fault)
        self.wait(lambda: all(job.over for job in self.jobs.values()), "epochs to end")
        waited = round(time.monotonic() - struck, 2)
        self.longest_waits[fault] = max(self.longest_waits[fault], waited)
        assert waited <= LONGEST_WAIT, f"waited over {LONGEST_WAIT} s after the fault"
        self.recover(fault)

    def strike(self, fault, held):
        if fault in ("kill filler", "kill reader"):
            if self.random.random() < 0.5:  # in the middle of whatever it does next
                held.client.send("go")
                time.sleep(self.random.uniform(0, 0.004))
            held.killed = True
            held.client.kill()
            return
        if fault == "kill server":
            self.server.kill()
        elif fault == "destroy session":
            self.server.call("destroy_session", session=self.target)
        elif fault == "edit input":
            kind = held.pipeline.kind
            for file in self.random.sample(range(FILES[kind]), FILES[kind] // 2):
                self.inputs[kind].edit(file)
        else:
            self.disk.fill()
        held.client.send("go")

    def recover(self, fault):
        for job in self.jobs.values():
            ending = "killed" if job.killed else job.error or "complete"
            self.tally.update([f"epochs, {ending}", f"epochs of kind {job.pipeline.kind}"])
            self.tally["rows checked"] += job.rows
            self.tally["rows edited before they were read"] += job.rows_of_later_version
        self.jobs = {}
        self.disk.free()
        if fault == "kill server":
            self.server.start()
        if self.session not in self.server.call("server_info")["sessions"]:
            lost, self.session = self.session, self.server.call("create_session")
            for place, pipeline in enumerate(list(self.recent)):
                if pipeline.session == lost:
                    self.recent[place] = pipeline._replace(session=self.session)
        self.replace_clients()

    def check_nothing_is_left(self):
        self.idle.clear()
        for client in self.clients:
            client.send(None)
        self.replace_clients()
        for client in self.clients:
            self.check_bare(psutil.Process(client.process.pid), self.fresh_client_fds)
        # The server that has been through the faults must give everything back, too.
        for session in self.server.call("server_info")["sessions"]:
            self.server.call("destroy_session", session=session)
        self.check_server_is_bare()
        self.session = self.server.call("create_session")
        self.read_undisturbed("stream", limited=True)
        self.server.kill()
        while self.clients:
            self.clients.pop().kill()
        self.server.start()
        self.check_server_is_bare()
        left = processes_naming(self.folder) - {self.server.process}
        assert not left, f"processes are left: {left}"

    def check_server_is_bare(self):
        self.check_bare(self.server.process, self.fresh_server_fds)
        used = self.server.call("server_info")["memory_used_bytes"]
        assert not used, f"{used} bytes of memory are left"
        assert not self.disk.leftovers(), f"spill files are left: {self.disk.leftovers()}"

    def check_bare(self, process, fresh_fds):
        def bare():
            return process.num_fds() <= fresh_fds and not cache_holdings(process, self.disk.path)

        self.wait(bare, f"{process.cmdline()[1:4]} to close what it has left open")
