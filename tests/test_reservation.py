import mmap
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from index64.fixtures import ledger, reservation
from index64.fixtures.reservation import NeverFits, Pool, capacity, reserve
from index64.model.errors import Index64Error

MIB = 2**20
GIB = 2**30
# Reached only when a test fails.
PATIENCE = 60


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("INDEX64_LEDGER", str(tmp_path / "ledger"))
    monkeypatch.setattr(reservation, "_POLL_SECONDS", 0.002)
    monkeypatch.setattr(reservation, "_SETTLE_SECONDS", 0.05)
    return tmp_path / "ledger"


class Memory:
    def __init__(self, free, name="GPU-0"):
        self.free, self.name = free, name

    def pool(self, share="run", cap=None):
        return Pool(self.name, lambda: self.free, f"{share}/{self.name}", cap)


class Request:
    """A reservation in a thread of its own. Once made, it is granted, waiting or turned down."""

    def __init__(self, *needs):
        self.granted, self._done, self._answered = (threading.Event() for _ in range(3))
        self.waits, self.error = 0, None
        self._thread = threading.Thread(target=self._hold, args=(needs,), daemon=True)
        self._thread.start()
        assert self._answered.wait(PATIENCE)

    def _hold(self, needs):
        try:
            with reserve(needs, on_wait=self._on_wait):
                self.granted.set()
                self._answered.set()
                self._done.wait(PATIENCE)
        except NeverFits as error:
            self.error = error
            self._answered.set()

    def _on_wait(self):
        self.waits += 1
        self._answered.set()

    @property
    def waiting(self):
        return self.waits == 1 and not self.granted.is_set()

    def release(self):
        self._done.set()
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()


def hand_over(holder, waiter):
    assert waiter.waiting
    holder.release()
    assert waiter.granted.wait(PATIENCE)


def test_capacity_is_free_memory_less_a_margin_and_capped():
    assert capacity(Memory(32 * GIB).pool()) == 31.5 * GIB
    assert capacity(Memory(32 * GIB).pool(cap=2 * GIB)) == 2 * GIB


@pytest.mark.parametrize("name", ["host", "GPU-0"])
def test_capacity_is_steady_while_holders_come_and_go(name):
    memory = Memory(32 * GIB, name)
    seen = {capacity(memory.pool())}
    first = Request((memory.pool("a"), 10 * GIB))
    seen.add(capacity(memory.pool()))
    memory.free -= 7 * GIB
    second = Request((memory.pool("b"), 10 * GIB))
    memory.free -= 10 * GIB
    seen.add(capacity(memory.pool()))
    memory.free += 7 * GIB
    first.release()
    seen.add(capacity(memory.pool()))
    memory.free += 10 * GIB
    second.release()
    assert seen | {capacity(memory.pool())} == {31.5 * GIB}


def test_capacity_falls_by_what_no_holder_can_account_for():
    memory = Memory(32 * GIB)
    with reserve([(memory.pool(), 2 * GIB)]):
        memory.free = 18 * GIB
        assert capacity(memory.pool()) == 19.5 * GIB


def test_a_holder_under_other_limits_gives_us_nothing_back(monkeypatch):
    with reserve([(Memory(64 * GIB, "host").pool(), 30 * GIB)]):
        monkeypatch.setattr(reservation, "host_limits", lambda: "a small container")
        assert capacity(Memory(16 * GIB, "host").pool()) == 15.5 * GIB


@pytest.mark.parametrize("used", [0, 4, 13])
def test_a_holder_counts_once_however_much_it_has_touched(used):
    memory = Memory(24 * GIB)
    holder = Request((memory.pool("a"), 13 * GIB))
    memory.free -= used * GIB
    with reserve([(memory.pool("b"), 10 * GIB)], on_wait=lambda: pytest.fail("counted twice")):
        pass
    waiter = Request((memory.pool("b"), 13 * GIB))
    assert waiter.waiting
    memory.free += used * GIB
    hand_over(holder, waiter)
    waiter.release()


@pytest.mark.skipif(
    not any(Path("/proc/self/task").glob("*/children")), reason="Linux hides a process's children"
)
@pytest.mark.parametrize("taken_by_holder", [True, False])
def test_host_memory_that_another_program_took_is_not_put_down_to_a_holder(taken_by_holder):
    memory = Memory(128 * MIB, "host")
    holder = Request((memory.pool("a"), 64 * MIB))
    with mmap.mmap(-1, 64 * MIB) as pages:
        if taken_by_holder:
            pages[:: mmap.PAGESIZE] = b"x" * (64 * MIB // mmap.PAGESIZE)
        memory.free -= 64 * MIB
        second = Request((memory.pool("b"), 40 * MIB))
        assert second.granted.is_set() == taken_by_holder
    holder.release()
    second.release()


def test_a_cap_binds_one_share_and_does_not_hold_up_another():
    memory = Memory(24 * GIB)
    capped = memory.pool("a", cap=2 * GIB)
    holder, waiter = Request((capped, 2 * GIB)), Request((capped, GIB))
    with reserve([(memory.pool("b", 2 * GIB), 2 * GIB)], on_wait=lambda: pytest.fail("held up")):
        hand_over(holder, waiter)
    waiter.release()


def test_a_small_case_does_not_overtake_a_large_one():
    pool = Memory(24 * GIB).pool()
    holder, large, small = (Request((pool, size * GIB)) for size in (5, 22, 5))
    hand_over(holder, large)
    hand_over(large, small)
    small.release()


def test_several_pools_are_taken_all_or_nothing():
    first, second = Memory(8 * GIB).pool(), Memory(8 * GIB, "GPU-1").pool()
    holder = Request((second, 6 * GIB))
    both = Request((first, 6 * GIB), (second, 6 * GIB))
    with ledger.Ledger().locked() as tickets:
        assert [ticket.physical for ticket in tickets if ticket.granted] == [{"GPU-1": 6 * GIB}]
    hand_over(holder, both)
    both.release()


def test_what_never_fits_says_how_much_is_needed_and_free(folder):
    memory = Memory(32 * GIB)
    error = Request((memory.pool("a"), 20 * GIB), (memory.pool("b"), 20 * GIB)).error
    assert (error.needed, error.free) == (40 * GIB, 31.75 * GIB)
    error = Request((memory.pool(cap=GIB), 2 * GIB)).error
    assert str(error) == "needs 2 GiB of memory, and 1 GiB is free"
    assert not list(folder.iterdir())


def test_a_waiter_that_still_does_not_fit_gives_up_and_lets_the_next_in():
    pool = Memory(8 * GIB).pool()
    holder, huge, small = (Request((pool, size * GIB)) for size in (1, 9, 1))
    hand_over(holder, small)
    huge.release()
    small.release()
    assert huge.error.needed == 9 * GIB


def test_a_nested_request_does_not_wait_for_itself_or_for_its_waiters():
    pool = Memory(8 * GIB).pool()
    with reserve([(pool, 4 * GIB)]):
        waiter = Request((pool, 7 * GIB))
        with reserve([(pool, GIB)]):
            assert waiter.waiting
        with pytest.raises(NeverFits), reserve([(pool, 5 * GIB)]):
            pass
    assert waiter.granted.wait(PATIENCE)
    waiter.release()


def test_an_interrupted_waiter_leaves_the_queue(folder):
    def interrupt():
        raise KeyboardInterrupt

    pool = Memory(8 * GIB).pool()
    holder = Request((pool, 6 * GIB))
    with pytest.raises(KeyboardInterrupt), reserve([(pool, 6 * GIB)], interrupt):
        pass
    holder.release()
    assert not list(folder.iterdir())


def test_a_killed_holders_share_comes_back(folder):
    program = (
        "from index64.fixtures.reservation import Pool, reserve\n"
        "with reserve([(Pool('GPU-0', lambda: 2**33, 'other run'), 6 * 2**30)]):\n"
        "    input('held\\n')\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    root = Path(__file__).parent.parent
    with subprocess.Popen([sys.executable, "-c", program], cwd=root, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        waiter = Request((Memory(8 * GIB).pool(), 6 * GIB))
        assert waiter.waiting
        holder.kill()
    assert waiter.granted.wait(PATIENCE)
    waiter.release()
    assert not list(folder.iterdir())


def test_under_contention_all_finish_and_no_limit_is_passed():
    held, lock = [], threading.Lock()

    def in_use(name):
        return sum(size for pool, size in held.copy() if name in (pool.physical, pool.share))

    pools = [
        Pool(name, lambda name=name: 1000 - in_use(name), f"{run}/{name}", 700)
        for name in ("GPU-0", "GPU-1")
        for run in "ab"
    ]

    def work(seed):
        rng = random.Random(seed)
        needs = [(pool, rng.randrange(1, 480)) for pool in rng.sample(pools, 2)]
        with reserve(needs):
            with lock:
                held.extend(needs)
                fits = all(in_use(p.physical) <= 1000 and in_use(p.share) <= 700 for p in pools)
            threading.Event().wait(0.003)
            with lock:
                for need in needs:
                    held.remove(need)
        return fits

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(work, range(80), timeout=PATIENCE))


def test_the_default_ledger_is_open_to_all_users(tmp_path, monkeypatch):
    monkeypatch.delenv("INDEX64_LEDGER")
    monkeypatch.setattr(ledger, "_SHARED_FOLDER", tmp_path / "shared")
    with reserve([(Memory(GIB).pool(), 1)]):
        [ticket] = (tmp_path / "shared").iterdir()
        assert ticket.stat().st_mode & 0o777 == 0o644
        assert ticket.parent.stat().st_mode & 0o7777 == 0o1777


def test_an_unusable_ledger_is_named(folder):
    folder.write_text("a file")
    with pytest.raises(Index64Error, match=r"ledger: .*set INDEX64_LEDGER"):
        capacity(Memory(GIB).pool())
