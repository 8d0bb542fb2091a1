"""Converts a case for a device, and has that device's own tools judge the file."""

from __future__ import annotations

import subprocess
import tempfile
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from . import consumers
from .case import CALIBRATED, Call, Case, in_name_order
from .check import Verdict, command
from .consumers import Arrays
from .isolate import Failed, isolated
from .measure import census, distance
from .runtimes import decode, encode

MOST_STEPS = 2
# A quantized file with less error than this is not compared with the one made without a target.
HARMLESS_RMS = 0.03


@dataclass
class Reference:
    """What LiteRT's reference kernels make of the calls that fit a file."""

    inputs: list[Arrays]
    outputs: list[Arrays]
    has_lstm: bool
    max_error: float  # Against TensorFlow, as `measure` has them.
    rms_error: float


def reference(file: Path, calls: list[Call], resizes: bool = False) -> Reference | None:
    """With `resizes`, open sizes become those of the first call."""
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_path=str(file), experimental_op_resolver_type=kernels)
    order = list if calls[0].signature is None else in_name_order
    for name, detail in zip(order(calls[0].inputs), interpreter.get_input_details(), strict=True):
        if resizes and detail["shape_signature"].tolist().count(-1):
            interpreter.resize_tensor_input(detail["index"], calls[0].inputs[name].shape)
    interpreter.allocate_tensors()
    ins, outs = interpreter.get_input_details(), interpreter.get_output_details()

    def fits(call: Call) -> bool:
        shapes = [call.inputs[name].shape for name in order(call.inputs)]
        return call.signature == calls[0].signature and shapes == [tuple(d["shape"]) for d in ins]

    has_lstm = "UNIDIRECTIONAL_SEQUENCE_LSTM" in census(file).operators
    inputs, outputs, errors = [], [], []
    for call in takewhile(fits, calls):
        given = zip(order(call.inputs), ins, strict=True)
        inputs.append([encode(call.inputs[name], detail, True) for name, detail in given])
        if has_lstm:
            interpreter.reset_all_variables()
        for detail, value in zip(ins, inputs[-1], strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        outputs.append([np.asarray(interpreter.get_tensor(detail["index"])) for detail in outs])
        for name, detail, got in zip(order(call.outputs), outs, outputs[-1], strict=True):
            errors.append(distance(decode(got, detail, True), call.outputs[name]))
    if not inputs:
        return None
    return Reference(inputs, outputs, has_lstm, *map(max, zip(*errors, strict=True)))


def on_micro(file: Path, expected: Reference, mode: str, tolerance: float) -> tuple[str, int]:
    """How far Micro is from LiteRT, and its arena. Fails if that is too far."""
    like = expected.outputs[0]
    outputs, arena = consumers.micro(file, expected.inputs, like, expected.has_lstm)
    steps, error = 0, 0.0
    for got, want in zip(sum(outputs, []), sum(expected.outputs, []), strict=True):
        if mode in CALIBRATED and want.dtype in (np.int8, np.uint8, np.int16):
            steps = max(steps, int(np.abs(got.astype(int) - want).max(initial=0)))
        else:
            error = max(error, distance(got, want)[0])
    if steps > MOST_STEPS or error > tolerance:
        raise Failed(f"{steps} steps and {error:.1e} from LiteRT")
    return f"{steps} steps" if mode in CALIBRATED else f"{error:.1e} from LiteRT", arena


def write_official(folder: Path, file: Path) -> None:
    from .official import convert

    file.write_bytes(convert(folder, "int8", "int8"))


class Refused(Exception):
    """What tfmill said."""


@dataclass
class Trial:
    tool: Path
    folder: Path
    mode: str
    target: str | None
    flags: list[str]

    def __post_init__(self) -> None:
        self.case = Case.load(self.folder)
        self.case.options.io_type = "int8"
        if self.case.calls[0].signature and len({it.signature for it in self.case.calls}) > 1:
            self.case.options.signatures = [self.case.calls[0].signature]
        has_samples = self.mode in self.case.modes or (self.folder / "calibration.npz").exists()
        self._lacks_samples = self.mode in CALIBRATED and not has_samples
        if self._lacks_samples:
            self._pin_inputs()

    def applies(self) -> bool:
        """Whether there is anything to calibrate with."""
        inputs = [x for call in self.case.calls for x in call.inputs.values()]
        are_sound = all(x.size and (x.dtype.kind != "f" or np.isfinite(x).all()) for x in inputs)
        return are_sound or not self._lacks_samples

    def _pin_inputs(self) -> None:
        inputs = self.case.calls[0].inputs
        self.case.options.input_shapes = {name: list(x.shape) for name, x in inputs.items()}

    def judge(self, strict: bool, may_refuse: bool) -> Verdict:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                return Verdict(True, self._judge(Path(scratch), strict))
            except Refused as refusal:
                said = " ".join(str(refusal).split())
                is_clear = "node '" in said or "--io-type" in said
                return Verdict(may_refuse and is_clear, f"refused: {said[:200]}")
            except (Failed, subprocess.TimeoutExpired) as error:
                return Verdict(False, str(error))

    def _judge(self, scratch: Path, strict: bool) -> str:
        file = scratch / "out.tflite"
        flags = self.flags + (["--target", self.target] if self.target else [])
        said, expected = self._convert_to_fit(file, flags)
        notes = [f"{census(file).operator_count} ops", self._accuracy(scratch, expected)]
        if self.target == "micro":
            gap, arena = on_micro(file, expected, self.mode, self.case.tolerance)
            notes += [gap, f"arena {arena}"]
            if strict and self.mode == "int8":
                notes += self._beside_official(file, arena)
        elif self.target:
            left = said.count("is left to the CPU")
            notes.append(f"{left} warnings")
            objections = isolated(consumers.gpu_objections, file) if self.target == "gpu" else []
            if objections and not left:
                raise Failed(f"no warning, but the analyzer says: {objections[0]}")
            if strict and left:
                raise Failed(" ".join(said.split())[:300])
        return ", ".join(notes)

    def convert(self, file: Path, flags: list[str]) -> str:
        line = command(self.tool, self.folder, self.case, self.mode, file) + flags
        if self._lacks_samples:
            line += self._samples(file.with_suffix(".npz"))
        done = subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=900)
        if done.returncode == 1:
            raise Refused(done.stderr)
        if done.returncode:
            raise Failed(f"exit status {done.returncode}: {done.stderr[:200]}")
        return done.stderr

    def _samples(self, file: Path) -> list[str]:
        """A case that was not made for quantizing is calibrated with its own calls."""
        first = self.case.calls[0].inputs
        alike = [
            call.inputs
            for call in self.case.calls
            if {k: v.shape for k, v in call.inputs.items()}
            == {k: v.shape for k, v in first.items()}
        ]
        stacks = {name: np.stack([inputs[name] for inputs in alike]) for name in first}
        np.savez(file, allow_pickle=False, **stacks)
        return ["--calibration", str(file)]

    def _convert_to_fit(self, file: Path, flags: list[str]) -> tuple[str, Reference]:
        """Pins the inputs to the sizes of the first call, if the file has others or asks for it."""
        try:
            said = self.convert(file, flags)
            if expected := isolated(reference, file, self.case.calls, True):
                return said, expected
        except Refused as refusal:
            if "--input-shape" not in str(refusal):
                raise
        self._pin_inputs()
        said = self.convert(file, flags)
        if expected := isolated(reference, file, self.case.calls, True):
            return said, expected
        raise Failed("the file does not take the first call")

    def _accuracy(self, scratch: Path, ours: Reference) -> str:
        if self.mode == "float":
            if ours.max_error > self.case.tolerance:
                raise Failed(f"error {ours.max_error:.2e} > {self.case.tolerance:.0e}")
            return f"max {ours.max_error:.1e}"
        if ours.rms_error > HARMLESS_RMS:
            _, plain = self._convert_to_fit(scratch / "plain.tflite", [])
            if plain.rms_error < 1 and ours.rms_error > 1.5 * plain.rms_error + HARMLESS_RMS:
                raise Failed(
                    f"rms error {ours.rms_error:.2e}, without the flags {plain.rms_error:.2e}"
                )
        return f"rms {ours.rms_error:.1e}"

    def _beside_official(self, file: Path, arena: int) -> list[str]:
        """No larger an arena than the official file's, and no more operators left by Vela."""
        official = self.folder / "official.micro.tflite"
        try:
            if not official.exists():
                isolated(write_official, self.folder, official)
            expected = isolated(reference, official, self.case.calls)
            if not expected:
                raise Failed("it takes no call")
            _, their_arena = on_micro(official, expected, self.mode, self.case.tolerance)
            notes = [f"official {their_arena}"]
        except Failed as error:
            their_arena, notes = arena, [f"official fails ({str(error)[:60]})"]
        if arena > their_arena:
            raise Failed(f"arena {arena}, official {their_arena}")
        if "WHILE" in census(file).operators:
            return notes
        left = consumers.vela(file)
        try:
            theirs: int | None = sum(consumers.vela(official).values())
        except Failed:
            theirs = None
        note = f"Vela leaves {left or 'none'}, official {'fails' if theirs is None else theirs}"
        if sum(left.values()) > (theirs or 0):
            raise Failed(note)
        return [*notes, note]
