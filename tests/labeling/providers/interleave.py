"""Run syncs in threads, one at a time, in an order that a seed fixes.

A thread may be stalled before any statement or transaction, and on either side of a marketplace
call. So a seed that fails once fails every time.
"""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from django.db import connection, transaction

from labeling.providers import wire


class Baton:
    def __init__(self, count, seed):
        self.random = random.Random(seed)
        self.stalls = self.random.choice([0.02, 0.05, 0.2])
        self.gates = [threading.Semaphore(0) for _ in range(count)]
        self.holder = None

    def pass_on(self):
        if self.gates:
            self.holder = self.random.choice(self.gates)
            self.holder.release()

    def maybe_stall(self):
        if not connection.in_atomic_block and self.random.random() < self.stalls:
            mine = self.holder
            self.pass_on()
            mine.acquire()

    def around(self, function):
        def stalling(*args, **kwargs):
            self.maybe_stall()
            try:
                return function(*args, **kwargs)
            finally:
                self.maybe_stall()

        return stalling

    def before(self, function):
        def stalling(*args, **kwargs):
            self.maybe_stall()
            return function(*args, **kwargs)

        return stalling

    def statement(self, execute, sql, *rest):
        if not sql.startswith("BEGIN"):
            self.maybe_stall()
        return execute(sql, *rest)


def interleave(work, *, count, seed):
    baton = Baton(count, seed)

    def run(gate):
        connection.ensure_connection()
        gate.acquire()
        try:
            with connection.execute_wrapper(baton.statement):
                work()
        finally:
            connection.close()
            baton.gates.remove(gate)
            baton.pass_on()

    with (
        patch.object(wire, "patiently", baton.around(wire.patiently)),
        patch.object(transaction.Atomic, "__enter__", baton.before(transaction.Atomic.__enter__)),
        ThreadPoolExecutor(count) as pool,
    ):
        runs = [pool.submit(run, gate) for gate in baton.gates]
        baton.pass_on()
        for each in runs:
            each.result()
