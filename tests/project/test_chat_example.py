import copy
import itertools
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

from examples import chat
from tests.support import recorded_dispatches
from vkcompute import nn
from vkcompute._planning.plan import Plan

CONFIG = {
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "vocab_size": 50,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000.0,
    "initializer_range": 0.2,
    "eos_token_id": None,
}
PROMPT = [3, 1, 4, 1, 5, 9]


@pytest.fixture(scope="module")
def reference():
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(**CONFIG)).requires_grad_(False)
    for weight in model.parameters():
        weight.uniform_(0.5, 1.5) if weight.ndim == 1 else weight.copy_(weight.half())
    return model


def like(reference, **options):
    return chat.Llama(CONFIG, {n: w.numpy() for n, w in reference.state_dict().items()}, **options)


def greedy(reference, prompt, count):
    tokens = reference.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
    return tokens[0, len(prompt) :].tolist()


@pytest.mark.tiers
def test_greedy_tokens_over_two_turns_until_the_caches_are_full(reference):
    model = like(reference, capacity=32)
    answer = list(model.generate(PROMPT, 7))
    assert answer == greedy(reference, PROMPT, 7)
    text = PROMPT + answer[:-1]
    assert list(model.generate(PROMPT, 99, len(text))) == greedy(reference, text + PROMPT, 15)
    with pytest.raises(ValueError, match="the caches hold 32"):
        next(model.generate(PROMPT, 1, 27))


@pytest.mark.slow
def test_packed_weights_answer_as_their_values_do(reference):
    model, rounded = like(reference, capacity=32, bits=4), copy.deepcopy(reference)
    for weight in rounded.parameters():
        if weight.ndim == 2:
            packed = nn.quantize_weight(weight.half().numpy(), 4)
            weight.copy_(torch.from_numpy(nn.dequantize(packed).numpy()))
    answer = list(model.generate(PROMPT, 7))
    assert answer == greedy(rounded, PROMPT, 7) != greedy(reference, PROMPT, 7)
    with recorded_dispatches() as dispatches:
        model.step()
    products = [d.shader.name for d in dispatches if "matmul" in d.label]
    assert products == ["matvec_packed"] * (4 * CONFIG["num_hidden_layers"] + 1)
    assert len(dispatches) <= 6 * CONFIG["num_hidden_layers"] + 6


def test_a_step_is_a_few_dispatches_and_takes_no_new_memory(reference, device):
    model = like(reference, capacity=256)
    tokens = model.generate(PROMPT, 200)

    def memory_after(count):
        assert len(list(itertools.islice(tokens, count))) == count
        return device.memory.reserved

    before = memory_after(20)
    with mock.patch.object(Plan, "__init__", side_effect=AssertionError("planned again")):
        assert memory_after(100) == before
    with recorded_dispatches() as dispatches:
        model.step()
    assert len(dispatches) <= 6 * CONFIG["num_hidden_layers"] + 6


def test_tokens_are_drawn_from_the_softmax(reference):
    model, draws = like(reference, capacity=8, temperature=2.0, seed=0), 200
    counts = np.bincount([next(model.generate([7], 1)) for _ in range(draws)], minlength=50)
    expected = draws * (reference(torch.tensor([[7]])).logits[0, 0] / 2).softmax(0).numpy()
    assert ((counts - expected) ** 2 / expected).sum() < 90  # chi-squared, 49 degrees of freedom


@pytest.mark.download
def test_smollm_answers_as_in_transformers(monkeypatch, capsys):
    question = "What is the capital of France?"
    monkeypatch.setattr(sys, "argv", ["chat.py", question, "--temperature=0", "--tokens=9"])
    chat.main()
    tokenizer = AutoTokenizer.from_pretrained(chat.MODEL)
    turns = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    tokens = greedy(AutoModelForCausalLM.from_pretrained(chat.MODEL, dtype="float32"), prompt, 9)
    answer, summary = capsys.readouterr().out.splitlines()
    assert answer == tokenizer.decode(tokens, skip_special_tokens=True)
    assert summary.startswith(f"[{len(tokens)} tokens")
