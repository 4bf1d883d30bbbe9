"""Run by an interpreter with PyTorch: prints the names that ksweep uses and it lacks.

A build for the CPU has the Python half of every device, and a stub that declares the other half.
"""

import functools
import re
import sys
from pathlib import Path

import torch

STUB = (Path(torch.__file__).parent / "_C/__init__.pyi").read_text()
OWNERS = {
    "torch": [torch],
    "aten": [torch.ops.aten],
    "functional": [torch.nn.functional],
    "self.api": [torch.cuda, torch.xpu],
}


def has(owner, names):
    try:
        functools.reduce(getattr, names, owner)
    except AttributeError:
        return names[0] == "_C" and re.search(rf"\b{names[1]}\b", STUB)
    return True


for path in Path(sys.argv[1]).rglob("*.py"):
    code = re.sub(r'""".*?"""|#[^\n]*|^\s*from [^\n]*', "", path.read_text(), flags=re.S | re.M)
    for root, names in re.findall(rf"(?<![\w.\"])({'|'.join(OWNERS)})((?:\.\w+)+)", code):
        if not any(has(owner, names.split(".")[1:]) for owner in OWNERS[root]):
            print(root + names)
    for name in re.findall(r"(?<!\.)\bcard\.(\w+)", code):
        if not re.search(rf"^    {name}: ", STUB, re.M):
            print(f"card.{name}")
