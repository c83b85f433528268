"""Grade cases on dask.distributed.

Dask can neither stop a task that hangs nor tell which call killed a worker. So each of its tasks
runs a share of the cases through the local pool, which can. Dask redoes the tasks of a machine
that is lost.
"""

import logging
import multiprocessing
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

from kappa2.environment import machine
from kappa2.record import CaseResult
from kappa2.runner.pool import Parcel, Settings, batch_cases, batches, default_memory, grade_parcel
from kappa2.runner.processes import usable_cores
from kappa2.runner.watch import GIGABYTE
from kappa2_problems.errors import InputError
from kappa2_problems.model import Case

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
LARGEST_SHARE = 3200  # solves: some seconds, so that starting the pool costs little
SHARES_PER_THREAD = 4

Share: TypeAlias = tuple[dict[str, Any], list[CaseResult]]  # the machine, and what it found


def grade_on_cluster(
    cases: Iterable[Case], count: int, parcel: Parcel, settings: Settings
) -> Generator[Share, None, None]:
    """Each case comes exactly once. `count` is how many there are."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs dask.distributed: install kappa2 with its extra 'cluster'.") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = distributed.Client(settings.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {settings.scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            threads = sum(client.nthreads().values())
            solves = batch_cases(len(parcel.names)) * len(parcel.names)  # in a batch of the local pool
            even = count // (batch_cases(len(parcel.names)) * SHARES_PER_THREAD * threads)
            shares = batches(cases, len(parcel.names), scale=max(min(even, LARGEST_SHARE // solves), 1))
            futures = (client.submit(_grade_share, _Sealed(share, parcel, settings), pure=False) for share in shares)
            running = distributed.as_completed(islice(futures, 3 * threads), loop=client.loop)
            for future in running:
                found = future.result()
                running.update(islice(futures, 1))
                yield found
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise InputError(f"The cluster at {settings.scheduler} cannot go on: {error}") from None


class _Sealed:
    """Dask looks inside tuples and dataclasses for tasks of its own, which is slow. It leaves this alone."""

    def __init__(self, cases: tuple[Case, ...], parcel: Parcel, settings: Settings) -> None:
        self.cases, self.parcel, self.settings = cases, parcel, settings


def _grade_share(share: _Sealed) -> Share:
    from distributed import get_worker

    multiprocessing.current_process().daemon = False  # dask's workers are daemons, which may not have children
    settings = replace(
        share.settings, jobs=1, memory=share.settings.memory or default_memory(usable_cores()) / GIGABYTE
    )
    results = [result for batch in grade_parcel(share.cases, share.parcel, settings) for result in batch]
    return machine() | {"worker": str(get_worker().name)}, results
