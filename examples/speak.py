"""Turn text into a WAV file, with Piper on any Vulkan GPU.

    pip install 'vkcompute[onnx,examples]' piper-tts
    python examples/speak.py "Hello from the graphics card." -o hello.wav

The voice (64 MB) is downloaded from the Hugging Face hub the first time.
"""

import argparse
import sys
import wave
from pathlib import Path

from huggingface_hub import hf_hub_download

import vkcompute.onnx

VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("-o", "--output", type=Path, default="speech.wav")
    parser.add_argument("--voice", type=Path, help="a Piper model, with its .json beside it")
    parser.add_argument("--steady", action="store_true", help="no noise, so that runs are alike")
    arguments = parser.parse_args()

    vkcompute.onnx.replace_onnxruntime()  # before Piper imports onnxruntime
    from piper import PiperVoice, SynthesisConfig

    if arguments.voice:
        voice = PiperVoice.load(arguments.voice)
    else:
        voice = PiperVoice.load(*(hf_hub_download(VOICES, x) for x in (VOICE, f"{VOICE}.json")))
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0) if arguments.steady else None
    sentences = [chunk.audio_int16_bytes for chunk in voice.synthesize(arguments.text, config)]
    if not sentences:
        sys.exit("the text has nothing to say")
    with arguments.output.open("wb") as file, wave.open(file) as sound:
        sound.setnchannels(1)
        sound.setsampwidth(2)
        sound.setframerate(voice.config.sample_rate)
        sound.writeframes(b"".join(sentences))
        print(f"{arguments.output}: {sound.getnframes() / sound.getframerate():.1f} s of speech")
    print(voice.session)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a pipe is not in UTF-8
    main()
