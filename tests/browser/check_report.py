"""Uses the report in headless Chromium as a person would: check_report.py TFMILL"""

import json
import random
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import report_models
from chromium import Tab, new_tab

EXAMPLE = Path(__file__).parents[2] / "examples/classifier"
HOSTILE = "</script><img src=x onerror=document.title='taken'><!--<script>\u2028&amp;"


def tfmill(*arguments: str | Path) -> str:
    command = [sys.argv[1], "--quiet", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def open_text(tab: Tab, folder: Path, text: str, name: str = "model.mlir") -> None:
    (folder / name).write_text(text)
    tfmill("inspect", folder / name, "--html", folder / "page.html")
    tab.open(folder / "page.html")


def find(tab: Tab, text: str) -> None:
    tab.press("Escape")
    tab.click_on("#search")
    tab.type(text)
    tab.press("Enter")


def selected(tab: Tab) -> str:
    """The kind of the node whose details are open, if any are."""
    return str(tab.evaluate('document.querySelector("#details h2")?.textContent ?? ""'))


def middle(tab: Tab) -> tuple[float, float]:
    """Where a node is put when it is found: between the overview and the details."""
    x, y = tab.evaluate("""{
        const [stage, card] = ["stage", "details"].map(
            (id) => document.getElementById(id).getBoundingClientRect());
        [(70 + card.left) / 2, stage.top + stage.height / 2 + 20]
    }""")
    return x, y


def write_samples(file: Path) -> None:
    shape, numbers = (4, 1, 28, 28, 1), random.Random(0)
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    data = b"".join(struct.pack("<f", numbers.random()) for _ in range(4 * 28 * 28))
    with zipfile.ZipFile(file, "w") as archive:
        head = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode()
        archive.writestr("image.npy", head + data)


def check_a_calibrated_conversion(tab: Tab, folder: Path) -> None:
    model, page, samples = folder / "small.tflite", folder / "page.html", folder / "samples.npz"
    write_samples(samples)
    flags: list[str | Path] = ["--quantize", "int8", "--calibration", samples, "--report", page]
    tfmill("convert", EXAMPLE, "-o", model, *flags)
    tab.open(page)
    titles = tab.evaluate('[...document.querySelectorAll("section h2")].map((it) => it.innerText)')
    expected = [
        "Error per layer",
        "Multiply-adds",
        "Weights",
        "Signatures",
        "Operators",
        "Passes",
        "Notes",
    ]
    assert titles == expected, titles
    operators = json.loads(tfmill("inspect", model, "--json"))["operators"]
    assert f"operators{operators}" in tab.text("#figures")
    counts = tab.evaluate(
        '[...document.querySelectorAll(".step")].map((it) => it.children[1].innerText)'
    )
    assert [count for count in counts if count][-1] == str(operators), counts

    find(tab, "CONV_2D")
    details = tab.text("#details")
    # 14 x 14 x 8 results of 9 products each, with the batch norm and the ReLU6 fused in.
    for part in ["14,112", "int8 [?×14×14×8]", "8 scales on axis 0", "added here"]:
        assert part in details, (part, details)
    assert "batchnorm/Rsqrt" in details.split("Also made from")[1], details
    tab.click_on("#details .link:not(.tensor *)")
    assert selected(tab) == "DEPTHWISE_CONV_2D"
    tab.press("Escape")
    tab.click_on("section .row")
    assert "added here" in tab.text("#details")


def check_moving_about(tab: Tab, folder: Path) -> None:
    open_text(tab, folder, report_models.residual_blocks(400))
    assert "operators2,001" in tab.text("#figures")
    assert "Converts to LiteRT" in tab.text("#sections")
    find(tab, "tanh")
    assert tab.text("#matches").startswith("400 nodes")
    tab.press("Enter")
    assert "block_1/Tanh" in tab.text("#details")

    find(tab, "block_250/AddV2")
    x, y = middle(tab)
    tab.press("Escape")
    tab.click(x, y)
    assert "block_250/AddV2" in tab.text("#details")
    # Half a row further, the pointer is between two nodes.
    tab.drag(x, y, 0, 32)
    assert selected(tab) == "AddV2", "a drag is no click"
    tab.click(x, y)
    assert selected(tab) == ""
    tab.mouse("mouseWheel", x, y, deltaX=0, deltaY=32)
    tab.click(x + 100, y)
    assert selected(tab) == ""
    control = 2
    for _ in range(2):
        tab.mouse("mouseWheel", x, y, deltaX=0, deltaY=-100, modifiers=control)
    tab.click(x + 100, y)
    assert "block_250/AddV2" in tab.text("#details"), "zooming in widens the node"
    tab.press("ArrowDown")
    assert "block_251/MatMul" in tab.text("#details")


def check_that_names_stay_text(tab: Tab, folder: Path) -> None:
    name = "<img src=x onerror=alert(1)>.mlir"
    open_text(tab, folder, report_models.named_everywhere(HOSTILE), name)
    assert tab.text("#title") == name
    assert HOSTILE in tab.text("#sections")
    assert "--allow-custom-ops lets it through" in tab.text("#sections")
    for text in ["Mul", "Unheard", "onerror"]:
        find(tab, text)
        assert HOSTILE in tab.text("#details")
        assert tab.evaluate('document.querySelectorAll("img, script").length') == 2
    assert tab.evaluate("document.title") == f"{name} · tfmill"


def check_an_empty_model(tab: Tab, folder: Path) -> None:
    for text in ["module {}", "func.func @main() { return }"]:
        open_text(tab, folder, text)
        assert "operators0" in tab.text("#figures")


def main() -> None:
    checks = [value for name, value in globals().items() if name.startswith("check_")]
    with new_tab() as tab, tempfile.TemporaryDirectory() as folder:
        for check in checks:
            check(tab, Path(folder))
            complaints = tab.told("Runtime.exceptionThrown") + tab.told("Log.entryAdded")
            assert not complaints, complaints
            requests = [it["request"]["url"] for it in tab.told("Network.requestWillBeSent")]
            assert requests == [(Path(folder) / "page.html").resolve().as_uri()], requests
            print("ok", check.__name__)


if __name__ == "__main__":
    main()
