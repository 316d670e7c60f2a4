"""Packages that drive onnxruntime give the same answers once it is replaced."""

import wave

import numpy as np
import pytest

from tests.project.processes import python

pytestmark = [pytest.mark.host, pytest.mark.slow]

DETECT = """
import sys
import numpy as np
import vkcompute.onnx

vkcompute.onnx.replace_onnxruntime()
import silero_vad, torch

model = silero_vad.load_silero_vad(onnx=True)
assert type(model.session) is vkcompute.onnx.InferenceSession
np.save(sys.argv[1], model.audio_forward(torch.from_numpy(np.load(sys.argv[1])), 16000))
"""


def vowel_between_silences():
    """The harmonics of a falling pitch, shaped by the formants of "ah"."""
    time = np.arange(8000) / 16000
    pitch = 150 - 60 * time
    harmonics = np.arange(1, 30)[:, None]
    gains = sum(1 / (1 + ((harmonics * pitch - f) / 90) ** 2) for f in (700, 1200, 2600))
    voiced = (gains * np.sin(2 * np.pi * harmonics * np.cumsum(pitch) / 16000)).sum(0)
    return np.pad(0.1 * voiced * np.hanning(8000), 4000).astype(np.float32)


def test_silero_vad(tmp_path):
    import torch

    threads = torch.get_num_threads()  # importing silero_vad sets them
    import silero_vad

    torch.set_num_threads(threads)
    audio, path = vowel_between_silences(), tmp_path / "values.npy"
    expected = silero_vad.load_silero_vad(onnx=True).audio_forward(torch.from_numpy(audio), 16000)
    assert expected.min() < 0.1 and expected.max() > 0.5
    np.save(path, audio)
    python("-c", DETECT, path)
    np.testing.assert_allclose(np.load(path), expected, atol=1e-4)


@pytest.mark.download
def test_piper_in_the_example(tmp_path):
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    text, path = "Hello there.", tmp_path / "hello.wav"
    printed = python("examples/speak.py", text, "--steady", "-o", path).stdout
    assert "InferenceSession on" in printed
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", name + x) for x in ("", ".json"))
    )
    (expected,) = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    with wave.open(str(path)) as sound:
        assert sound.getframerate() == expected.sample_rate
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    np.testing.assert_allclose(samples / 32767, expected.audio_float_array, atol=1e-3)
