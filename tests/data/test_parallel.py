import threading

import loky
import pytest

from nas_engine.core import parallel
from tests.data import samples


@pytest.mark.parametrize(("seconds_each", "threaded"), [(0.0001, False), (0.05, True)])
def test_only_slow_work_goes_to_threads_and_order_is_kept(seconds_each, threaded, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(parallel, "perf_counter", lambda: next(clock) * seconds_each)
    results = list(parallel.in_parallel(lambda n: (n, threading.get_ident()), range(500)))
    assert [number for number, _ in results] == list(range(500))
    assert (results[-1][1] != threading.get_ident()) == threaded


@pytest.mark.parametrize("as_zip", [False, True])
def test_many_quick_files_go_to_processes_and_give_the_same(as_zip, tmp_path, monkeypatch):
    source = samples.class_folders(tmp_path / "data", count=8)
    source = samples.zipped(source, tmp_path / "data.zip") if as_zip else source
    alone = samples.imported(source), samples.prepared(source, tmp_path / "alone")
    for name, value in {
        "_TIMED_ITEMS": 2,
        "_SECONDS_WORTH_PROCESSES": 0,
        "_PROCESS_BATCH": 4,
    }.items():
        monkeypatch.setattr(parallel, name, value)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    monkeypatch.setattr(parallel, "_QUICK_SECONDS", 60)
    pools, start = [], loky.ProcessPoolExecutor
    monkeypatch.setattr(loky, "ProcessPoolExecutor", lambda n: pools.append(n) or start(n))
    assert samples.imported(source) == alone[0]
    images = samples.prepared(source, tmp_path / "shared", alone[0]).split("train", "test").images
    assert (images == alone[1].split("train", "test").images).all()
    assert pools == [2, 2]
