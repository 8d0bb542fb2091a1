"""Being a good guest in someone else's process."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfmill

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def settles(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


ENDLESS_LOOP = """
func.func @main(%x: tensor<i1>) -> tensor<i1>
    attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
  %0 = "tf.WhileRegion"(%x) ({
  ^condition(%go: tensor<i1>):
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^body(%go: tensor<i1>):
    %1 = "tf.LogicalOr"(%go, %x) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    "tf.Yield"(%1) : (tensor<i1>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> tensor<i1>
  return %0 : tensor<i1>
}"""


@on_linux
@pytest.mark.parametrize("work", ["calibrating", "looping"])
def test_ctrl_c_from_a_thread_that_needs_the_gil_stops_the_work(classifier, tmp_path, work):
    (tmp_path / "loop.mlir").write_text(ENDLESS_LOOP)
    np.savez(tmp_path / "in.npz", image=np.ones((1000, 28, 28, 1), np.uint8))
    before = set(os.listdir("/proc/self/task"))
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        if work == "looping":
            tfmill.run(tmp_path / "loop.mlir", [True])
        endless = [tmp_path / "in.npz"] * 500
        tfmill.convert(classifier, tmp_path / "out", quantize="int8", calibration=endless)
    assert time.monotonic() - start < 3
    assert settles(lambda: set(os.listdir("/proc/self/task")) <= before)
    assert sorted(os.listdir(tmp_path)) == ["in.npz", "loop.mlir"]


@on_linux
def test_a_loop_does_not_leak(classifier, images, tmp_path):
    def after(rounds):
        for _ in range(rounds):
            tfmill.convert(classifier, tmp_path / "out", quantize="int8", calibration=images[:2])
        return status("VmRSS"), len(os.listdir("/proc/self/fd"))

    (kilobytes, files), (more_kilobytes, more_files) = after(15), after(45)
    assert more_kilobytes - kilobytes < 4000 and more_files == files
    assert str(classifier) not in Path("/proc/self/maps").read_text()


def converted(model, output):
    tfmill.convert(model, output, quantize="dynamic")
    return output.read_bytes()


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_convert_alike(classifier, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        models = set(pool.map(converted, [classifier] * 4, [tmp_path / it for it in "abcd"]))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        models.add(pool.apply_async(converted, (classifier, tmp_path / "e")).get(60))
    assert len(models) == 1


def test_deep_nesting_is_read_or_refused_on_a_small_stack():
    def nested(depth):
        return tfmill.opt("module {" * depth + "}" * depth, "cse")

    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(nested, 100).result().count("module") == 100
            with pytest.raises(tfmill.ConverterError, match="nest"):
                pool.submit(nested, 100_000).result()
    finally:
        threading.stack_size(usual)
