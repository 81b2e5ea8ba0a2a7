"""Fine-tunes distilgpt2 on a text file, with either back end. It needs `pip install transformers`.

torchrun --standalone --nproc-per-node 2 examples/finetune_gpt2.py LICENSE --backend allfold
"""

import argparse
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from transformers import AutoModelForCausalLM, AutoTokenizer

CONTEXT = 64


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tunes a language model under torchrun.")
    parser.add_argument("text", type=Path, help="a file in UTF-8")
    parser.add_argument("--backend", choices=["allfold", "gloo"], default="allfold")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--steps", type=int, default=10)
    arguments = parser.parse_args()

    text = arguments.text.read_text(encoding="utf-8-sig")
    tokens = AutoTokenizer.from_pretrained(arguments.model)(text, verbose=False).input_ids
    if len(tokens) < CONTEXT:
        parser.error(f"the text has {len(tokens)} tokens, but must have at least {CONTEXT}")
    windows = torch.tensor(tokens).unfold(0, CONTEXT, 1)

    dist.init_process_group(arguments.backend)
    torch.manual_seed(dist.get_rank())
    model = DistributedDataParallel(AutoModelForCausalLM.from_pretrained(arguments.model).train())
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)
    for step in range(arguments.steps):
        start = time.perf_counter()
        batch = windows[torch.randint(len(windows), (1,))]
        loss = model(batch, labels=batch).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss.item():.6f}, {time.perf_counter() - start:.2f} s")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
