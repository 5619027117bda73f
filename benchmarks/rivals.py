"""Gumption, and its backbone prompted in CTranslate2 and in stock transformers.

Each does the three jobs on a list, and returns a text for each item. Run as a script, a rival
explains one statement: python benchmarks/rivals.py RIVAL TEXT
"""

import os
import string
import sys
from pathlib import Path
from typing import Any

BACKBONE = "google/flan-t5-large"
MAX_TOKENS = 40
Question = tuple[str, tuple[str, ...]]


class Ours:
    def __init__(self) -> None:
        import gumption

        self.engine: Any = gumption.Gumption()

    def explain(self, statements: list[str]) -> list[str]:
        return [each.explanation for each in self.engine.explain(statements, force=True)]

    def check(self, statements: list[str]) -> list[str]:
        return [each.verdict for each in self.engine.check(statements)]

    def answer(self, questions: list[Question]) -> list[str]:
        return [each.answer for each in self.engine.answer(questions)]


class Prompted:
    """The prompts are short, and a verdict or an answer takes one step, both to the peers' gain."""

    def generate(self, prompts: list[str], beams: int, max_tokens: int) -> list[str]:
        raise NotImplementedError

    def explain(self, statements: list[str], beams: int = 3) -> list[str]:
        prompts = [f"Why does this not make sense? {text}" for text in statements]
        return self.generate(prompts, beams, MAX_TOKENS)

    def explain_greedily(self, statements: list[str]) -> list[str]:
        return self.explain(statements, 1)

    def check(self, statements: list[str]) -> list[str]:
        prompts = [f"Does this sentence make sense? yes or no? {text}" for text in statements]
        return self.generate(prompts, 1, 1)

    def answer(self, questions: list[Question]) -> list[str]:
        def prompt(text: str, choices: tuple[str, ...]) -> str:
            if not choices:
                return f"Is this true? yes or no? {text}"
            listed = (f"{a}: {c}" for a, c in zip(string.ascii_uppercase, choices, strict=False))
            return f"Answer with the letter of the best option. {text} {' '.join(listed)}"

        return self.generate([prompt(*question) for question in questions], 1, 1)


def converted() -> Path:
    """The backbone in CTranslate2's int8 format, made on first use."""
    from gumption.storage import cache_folder

    folder = cache_folder() / "ctranslate2" / BACKBONE
    if not (folder / "tokenizer.json").exists():
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(BACKBONE, copy_files=["tokenizer.json"])
        converter.convert(str(folder), quantization="int8", force=True)
    return folder


class CTranslate2(Prompted):
    """A worker for each core is its best setting on a file, and one for all on a lone statement."""

    def __init__(self, lone: bool = False) -> None:
        folder, cores = converted(), os.cpu_count() or 1
        sys.modules["torch"] = sys.modules["transformers"] = None  # it would load them for nothing
        import ctranslate2
        import tokenizers

        inter, intra = (1, cores) if lone else (cores, 1)
        self.model = ctranslate2.Translator(
            str(folder), compute_type="int8", inter_threads=inter, intra_threads=intra
        )
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    def generate(self, prompts: list[str], beams: int, max_tokens: int) -> list[str]:
        found = self.model.translate_batch(
            [each.tokens for each in self.tokenizer.encode_batch(prompts)],
            max_batch_size=32 if beams > 1 else 64,
            beam_size=beams,
            max_decoding_length=max_tokens,
        )
        return [self.tokenizer.decoder.decode(each.hypotheses[0]) for each in found]


class Stock(Prompted):
    def __init__(self) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
            dtype = torch.float32
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(BACKBONE)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(BACKBONE, dtype=dtype)

    def generate(self, prompts: list[str], beams: int, max_tokens: int) -> list[str]:
        inputs = self.tokenizer(prompts, padding=True, return_tensors="pt")
        found = self.model.generate(**inputs, num_beams=beams, max_new_tokens=max_tokens)
        return self.tokenizer.batch_decode(found, skip_special_tokens=True)


if __name__ == "__main__":
    rival = Stock() if sys.argv[1] == "stock" else CTranslate2(lone=True)
    print(rival.explain([sys.argv[2]])[0])
