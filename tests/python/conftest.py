"""These tests run on the installed wheel, without TensorFlow; `scripts/test` sets that up."""

import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

# difference = zebra - 10 * ant, with its inputs out of alphabetical order.
TWO_INPUTS = """
node { name: "zebra" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 1 } dim { size: -1 } } } } }
node { name: "ant" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 1 } dim { size: -1 } } } } }
node { name: "ten" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: 10 } } } }
node { name: "scaled" op: "Mul" input: "ant" input: "ten"
       attr { key: "T" value { type: DT_FLOAT } } }
node { name: "difference" op: "Sub" input: "zebra" input: "scaled"
       attr { key: "T" value { type: DT_FLOAT } } }
"""


@pytest.fixture(autouse=True, scope="session")
def hears_signals():
    # A background job inherits SIGINT as ignored, and `nohup` does the same to SIGHUP.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def classifier():
    return ROOT / "examples/classifier"


@pytest.fixture
def images():
    return np.load(ROOT / "examples/samples.npz")["image"].astype(np.float32)


@pytest.fixture
def two_inputs(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(TWO_INPUTS)
    return tmp_path / "graph.pbtxt"


@pytest.fixture
def litert():
    """It has no wheel for some systems."""
    return pytest.importorskip("ai_edge_litert.interpreter")


@pytest.fixture
def command():
    return [sys.executable, "-m", "tfmill"]


@pytest.fixture(autouse=True)
def leaves_no_scratch(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not list(scratch.iterdir())
