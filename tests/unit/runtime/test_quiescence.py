import threading
from types import SimpleNamespace

import pytest

from quiesce import QuiescenceReason as Reason
from quiesce.model.statuses import parse_quiescence_reason
from quiesce.runtime.execution.registry import ExecutionCycleRegistry
from quiesce.runtime.quiescence_signal import WritableQuiescenceSignal
from quiesce.storage.schema.instance import Fence


def test_subscribers_hear_each_effective_change_once_and_a_drain_is_final():
    signal, heard = WritableQuiescenceSignal(), []
    signal.subscribe(lambda reason: 1 / 0)
    signal.subscribe(lambda reason: heard.append(str(reason)))
    for paused in (False, True, True, False, True):
        signal.set_paused(paused)
    signal.set_draining()
    signal.set_draining()
    signal.set_paused(False)
    assert heard == ["AdministrativePause", "None", "AdministrativePause", "AdministrativePause, Drain", "Drain"]
    assert (signal.reason, signal.is_draining, signal.is_accepting_new_work) == (Reason.DRAIN, True, False)


def test_a_subscriber_can_leave():
    signal, heard = WritableQuiescenceSignal(), []
    leave = signal.subscribe(heard.append)
    signal.set_paused(True)
    leave()
    signal.set_draining()
    assert heard == [Reason.ADMINISTRATIVE_PAUSE]


def test_threads_that_make_the_same_change_announce_it_once():
    signal, heard, together = WritableQuiescenceSignal(), [], threading.Barrier(8)
    signal.subscribe(heard.append)
    threads = [threading.Thread(target=lambda: (together.wait(), signal.set_draining())) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert heard == [Reason.DRAIN]


def test_whoever_sets_the_signal_sees_every_cycle_that_got_in():
    signal = WritableQuiescenceSignal()
    registry, admitted, under_way = ExecutionCycleRegistry(signal), [], threading.Event()

    def keep_entering():
        while registry.enter(cycle := SimpleNamespace(fence=Fence(str(len(admitted)), 1, "node", 0))):
            admitted.append(cycle)
            under_way.set()

    thread = threading.Thread(target=keep_entering)
    thread.start()
    under_way.wait()
    signal.set_draining()
    seen = registry.cycles()
    thread.join()
    assert seen == admitted


@pytest.mark.parametrize("reason", [Reason(bits) for bits in range(4)])
def test_a_reason_is_read_back_from_a_nodes_row(reason):
    assert parse_quiescence_reason(str(reason)) is reason
