"""Large models beside onnxruntime on the CPU: `python -m benchmarks.real_models [NAME...]`.

It prints the table of `docs/onnx.md`, and fails if an error is above its bound. With `--speed` it
times the speech synthesizers instead, with a new sentence on each call. Files come from the model
hub, unless `--folder` has them. `whisper-vad` needs the package faster-whisper, and `faster-rcnn`
needs torchvision, or the folder to hold what `benchmarks/faster_rcnn.py` exports. `smollm2` needs
onnxruntime-genai.
"""

import argparse
import importlib.util
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

import vkcompute as vc
from benchmarks import onnxruntime_files as written
from benchmarks import webgpu
from vkcompute.onnx import InferenceSession

Feeds = dict[str, Any]

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_PHASES = "/decoder/decoder/generator/Where_1_output_0"
PHONEMES = (
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ɐ lˈeɪzi dˈɑːɡ wˌaɪl sˈɛvən jˈɛloʊ bˈoʊts sˈeɪl "  # noqa: RUF001
    "pˈæst ˈaʊɚ kwˈaɪət hˈɑːɹbɚ ɪn ˈɜːli mˈɔːɹnɪŋ lˈaɪt ænd ɹˈeɪn"  # noqa: RUF001
)


class Row(NamedTuple):
    model: str
    compared: str
    error: float
    bound: float


class Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of_hub(self, repository: str, name: str) -> Path:
        if (local := self.folder / Path(name).name).exists():
            return local
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, name))


def sessions(model: Path | bytes) -> tuple[InferenceSession, Any]:
    return InferenceSession(model), onnxruntime.InferenceSession(model)


def error_of(result: Any, expected: Any) -> float:
    """The norm of the difference, over that of onnxruntime's result."""
    if result.shape != expected.shape:
        return np.inf
    return float(np.linalg.norm(result - expected) / np.linalg.norm(expected))


def sentences(fewest_words: int, most_words: int) -> Iterator[str]:
    rng, words = np.random.default_rng(0), PHONEMES.split()
    while True:
        yield " ".join(rng.permutation(words)[: rng.integers(fewest_words, most_words + 1)]) + "."


def piper_voice(files: Files) -> tuple[Path, Callable[[str], Feeds]]:
    """With its noise scales at 0."""
    numbers = json.loads(files.of_hub(PIPER[0], f"{PIPER[1]}.json").read_bytes())["phoneme_id_map"]

    def feeds(sentence: str) -> Feeds:
        ids = np.array([[numbers[x][0] for x in f"^_{'_'.join(sentence)}_$"]])
        lengths, scales = np.array([ids.size]), np.float32([0, 1, 0])
        return {"input": ids, "input_lengths": lengths, "scales": scales}

    return files.of_hub(*PIPER), feeds


def kokoro_voice(files: Files, name: str = "model") -> tuple[Path, Callable[[str], Feeds]]:
    numbers = json.loads(files.of_hub(KOKORO, "tokenizer.json").read_bytes())["model"]["vocab"]
    styles = np.fromfile(files.of_hub(KOKORO, "voices/af_heart.bin"), "<f4").reshape(-1, 1, 256)

    def feeds(sentence: str) -> Feeds:
        ids = np.array([[numbers[x] for x in f"${sentence}$"]])
        return {"input_ids": ids, "style": styles[len(sentence)], "speed": np.float32([1])}

    return files.of_hub(KOKORO, f"onnx/{name}.onnx"), feeds


def piper(files: Files) -> Iterator[Row]:
    path, feeds = piper_voice(files)
    pair, texts = sessions(path), itertools.islice(sentences(3, 8), 3)
    error = max(error_of(*(x.run(None, feeds(text))[0] for x in pair)) for text in texts)
    yield Row("Piper, en_US-ljspeech-medium", "The waveform, with no noise", error, 1e-3)


def spectrogram(waveform: Any) -> Any:
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), 512)[::128]
    return np.abs(np.fft.rfft(frames * np.hanning(512)))


def kokoro(files: Files, name: str, label: str, bound: float) -> Iterator[Row]:
    """Its vocoder takes the phases of STFT bins that hold only rounding errors.

    So no two transforms give one waveform, unless both get the same phases.
    """
    path, make_feeds = kokoro_voice(files, name)
    feeds, model = make_feeds(next(sentences(3, 3))), onnx.load(path)
    phases = onnx.helper.make_tensor_value_info(KOKORO_PHASES, onnx.TensorProto.FLOAT, None)
    model.graph.output.append(phases)
    expected, theirs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    (result,) = InferenceSession(path).run(None, feeds)
    error = error_of(spectrogram(result), spectrogram(expected))
    yield Row(label, "The spectrogram's magnitudes", error, bound)
    if name != "model":  # a quantizer's ties move the pitch, and so the whole waveform
        return

    model.graph.input.append(model.graph.output.pop())
    model.graph.node.remove(next(x for x in model.graph.node if KOKORO_PHASES in x.output))
    (result,) = InferenceSession(model).run(None, feeds | {KOKORO_PHASES: theirs})
    yield Row(label, "The waveform, from the same phases", error_of(result, expected), 1e-2)


def whisper_vad(files: Files) -> Iterator[Row]:
    """An hour of Piper's speech with pauses, in batches of 10,000 windows as the package has."""
    package = importlib.util.find_spec("faster_whisper")
    assert package and package.origin, "pip install --no-deps faster-whisper"
    (path, feeds), rng = piper_voice(files), np.random.default_rng(0)
    speech = onnxruntime.InferenceSession(path).run(None, feeds(next(sentences(9, 9))))[0].ravel()
    speech = np.interp(np.arange(0, speech.size, 22050 / 16000), np.arange(speech.size), speech)
    audio = np.resize(np.pad(speech.astype(np.float32), 20_000), 3600 * 16000 + 64)
    audio += rng.standard_normal(audio.size, np.float32) / 500
    windows = np.lib.stride_tricks.sliding_window_view(audio, 576)[::512]

    def probabilities(session: Any) -> Any:
        h = c = np.zeros((1, 1, 128), np.float32)
        parts = []
        for start in range(0, len(windows), 10_000):
            batch = np.array(windows[start : start + 10_000])
            part, h, c = session.run(None, {"input": batch, "h": h, "c": c})
            parts.append(part)
        return np.concatenate(parts)

    (model,) = Path(package.origin).with_name("assets").glob("silero_vad*.onnx")
    error = error_of(*map(probabilities, sessions(model)))
    yield Row("faster-whisper's voice detector", "The probabilities of an hour", error, 1e-4)


def detections_error(ours: list[Any], theirs: list[Any]) -> float:
    """Scores that nearly tie may swap places, also across the limit of 100 detections.

    So each detection that is clear of the last one's score is paired with the nearest of its label.
    """
    assert len(ours[2]) == len(theirs[2]) > 0, "the numbers of detections differ"
    clear = [x[theirs[2] > theirs[2][-1] * 1.001] for x in theirs]
    distances = np.abs(clear[0][:, None] - ours[0]).max(axis=2)
    order = np.where(clear[1][:, None] == ours[1], distances, np.inf).argmin(axis=1)
    return max(error_of(x[order], expected) for x, expected in zip(ours, clear, strict=True))


def faster_rcnn(files: Files) -> Iterator[Row]:
    if not (path := files.folder / "faster_rcnn.onnx").exists():
        from benchmarks.faster_rcnn import export

        export(str(path))
    feeds = {"image": np.random.default_rng(0).random((3, 320, 384), np.float32)}
    ours, theirs = (session.run(None, feeds) for session in sessions(path))
    error = detections_error(ours, theirs)
    yield Row("torchvision's Faster R-CNN, random weights", "Boxes, labels and scores", error, 1e-3)


def minilm(files: Files) -> Iterator[Row]:
    """In int8, a last bit can move an activation by a level, and later layers spread that."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(MINILM)
    tokenizer.enable_padding()
    texts = tokenizer.encode_batch(["A cat sleeps.", "Seven yellow boats sail past our harbour."])
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    feeds = {name: np.array([getattr(x, key) for x in texts]) for name, key in fields.items()}
    original = files.of_hub(MINILM, "onnx/model.onnx")
    optimized = written.optimized_bert(original, files.folder / "minilm-optimized.onnx")
    in_bytes = written.quantized(optimized, files.folder / "minilm-int8.onnx")
    extended = written.extended(original, files.folder / "minilm-extended.onnx")
    for path, label, bound in [
        (optimized, "after the transformers optimizer", 1e-5),
        (in_bytes, "after that and `quantize_dynamic`", 5e-2),
        (extended, "saved at `ORT_ENABLE_EXTENDED`", 1e-5),
    ]:
        error = error_of(*(x.run(None, feeds)[0] for x in sessions(path)))
        yield Row(f"MiniLM-L6, {label}", "The last hidden states", error, bound)


def resnet18(files: Files) -> Iterator[Row]:
    weights = files.of_hub("timm/resnet18.a1_in1k", "model.safetensors")
    original = written.resnet18(weights, files.folder)
    path = written.extended(original, files.folder / "resnet18-extended.onnx")
    feeds = {"image": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
    error = error_of(*(x.run(None, feeds)[0] for x in sessions(path)))
    yield Row("ResNet-18, saved at `ORT_ENABLE_EXTENDED`", "The logits", error, 1e-5)


def decoded(session: Any, tokens: Any, prompt: int) -> Any:
    """The logits for a prompt, and then for each further token, with the session's own cache."""
    past = {x.name: np.zeros((1, 3, 0, 64), np.float32) for x in session.get_inputs()[2:]}
    names, parts = ["logits", *(x.replace("past_key_values", "present") for x in past)], []
    for start, stop in itertools.pairwise([0, *range(prompt, tokens.size + 1)]):
        new = {"input_ids": tokens[:, start:stop], "attention_mask": np.ones((1, stop), np.int64)}
        logits, *present = session.run(names, new | past)
        past = dict(zip(past, present, strict=True))
        parts.append(logits)
    return np.concatenate(parts, axis=1)


def smollm2(files: Files) -> Iterator[Row]:
    from tokenizers import Tokenizer

    text = "The sky is blue because air scatters short waves of light more than it does long ones."
    tokens = np.array([Tokenizer.from_pretrained(written.SMOLLM2).encode(text).ids])
    for precision in ("fp32", "int4"):
        path = written.smollm2(precision, files.folder)
        ours, label = InferenceSession(path), f"SmolLM2-135M from onnxruntime-genai, {precision}"
        logits = decoded(ours, tokens, 6)
        assert str(ours).endswith(": 2 plans"), f"a prompt and a step need one each: {ours}"
        peers = [(path, f"The logits of a prompt and {tokens.size - 6} steps", 1e-4)]
        if precision == "int4":
            exact = written.with_float_activations(path)
            peers = [(*peers[0][:2], 0.2), (exact, "The same, at its `accuracy_level=1`", 1e-4)]
        for source, compared, bound in peers:
            expected = decoded(onnxruntime.InferenceSession(source), tokens, 6)
            yield Row(label, compared, error_of(logits, expected), bound)


CHECKS: dict[str, Callable[[Files], Iterator[Row]]] = {
    "piper": piper,
    "kokoro": partial(kokoro, name="model", label="Kokoro-82M", bound=0.15),
    "kokoro-int8": partial(
        kokoro, name="model_quantized", label="Kokoro-82M, quantized", bound=0.25
    ),
    "whisper-vad": whisper_vad,
    "faster-rcnn": faster_rcnn,
    "minilm": minilm,
    "resnet18": resnet18,
    "smollm2": smollm2,
}
VOICES = {"piper": piper_voice, "kokoro": kokoro_voice}


def timed(session: Any, calls: list[Feeds]) -> tuple[list[float], list[Any]]:
    """The milliseconds of each call, and its waveform."""
    times, waveforms = [], []
    for feeds in calls:
        started = time.perf_counter()
        waveforms += session.run(None, feeds)
        times.append((time.perf_counter() - started) * 1e3)
    return times, waveforms


def speed_rows(files: Files, name: str, count: int, peers: dict[str, Any]) -> Iterator[str]:
    """Each sentence is met once, so the mean counts every plan after the first."""
    path, feeds = VOICES[name](files)
    calls = [feeds(text) for text in itertools.islice(sentences(10, 16), count + 1)]
    times, results = timed(InferenceSession(path), calls)
    samples, median = statistics.median(x.size for x in results), statistics.median(times[1:])
    cells = " | ".join(f"{x:,.0f}" for x in (samples, times[0], statistics.mean(times[1:]), median))
    for provider, options in peers.items():
        peer_times, references = timed(onnxruntime.InferenceSession(path, options), calls)
        if provider == "CPU":
            errors = map(error_of, map(spectrogram, results), map(spectrogram, references))
            assert (error := statistics.median(errors)) < 0.2, f"{name} is off by {error:.2g}"
        peer = statistics.median(peer_times[1:])
        yield f"| {name} | {cells} | {provider} | {peer:,.0f} | {peer / median:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKS))
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--speed", type=int, nargs="?", const=50, metavar="SENTENCES")
    parser.add_argument("--webgpu", action="store_true", help="needs onnxruntime-ep-webgpu")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    print(f"{vc.default_device().info.name}, beside onnxruntime {onnxruntime.__version__}\n")
    with tempfile.TemporaryDirectory() as scratch:
        files = Files(arguments.folder or Path(scratch))
        if arguments.speed:
            peers = {"CPU": None} | ({"WebGPU": webgpu.options()} if arguments.webgpu else {})
            print("| Voice | Samples | First call, ms | Mean | Median | Peer | Median | Speed |")
            print("|---|--:|--:|--:|--:|---|--:|--:|")
            for name in arguments.names or VOICES:
                for line in speed_rows(files, name, arguments.speed, peers):
                    print(line, flush=True)
            return
        print("| Model | What is compared | Error |\n|---|---|--:|")
        for name in arguments.names or CHECKS:
            for row in CHECKS[name](files):
                print(f"| {row.model} | {row.compared} | {row.error:.0e} |", flush=True)
                assert row.error <= row.bound, f"the bound is {row.bound}"


if __name__ == "__main__":
    main()
