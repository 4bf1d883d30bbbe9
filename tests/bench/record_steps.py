"""Records one step each of some models with random weights, as input for workloads.py.

    python tests/bench/record_steps.py FOLDER [NAME...]

It needs a GPU, torchvision and transformers, and prints each step's time without the profiler.
"""

import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

WARM_UPS, STEPS = 3, 5


def training(model, loss, optimizer=torch.optim.AdamW, dtype=torch.bfloat16, **options):
    optimizer = optimizer(model.parameters(), lr=1e-4, **options)

    def step():
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()

    return step


def classifier(name, *shape, **options):
    import torchvision

    model, x = torchvision.models.get_model(name), torch.randn(shape)
    labels = torch.randint(100, shape[:1])
    return training(model, lambda: functional.cross_entropy(model(x), labels), **options)


def unet3d():
    def block(before, after):
        convolution = nn.Conv3d(before, after, 3, padding=1)
        return nn.Sequential(convolution, nn.GroupNorm(8, after), nn.LeakyReLU(inplace=True))

    model = nn.ModuleList(
        [block(1, 32), block(32, 64), nn.ConvTranspose3d(64, 32, 2, 2), block(128, 32)]
    )
    x, mask = torch.randn(2, 1, 64, 96, 96), torch.rand(2, 64, 96, 96)

    def loss():
        fine = model[0](x)
        coarse = model[1](functional.max_pool3d(fine, 2))
        smooth = functional.interpolate(coarse, scale_factor=2, mode="trilinear")
        logits = model[3](torch.cat([fine, model[2](coarse), smooth], 1)).mean(1)
        return functional.binary_cross_entropy_with_logits(logits, mask)

    return training(model, loss, dtype=torch.float16)


def lstm():
    model = nn.ModuleList([nn.Embedding(30000, 512), nn.LSTM(512, 1024, 2), nn.Linear(1024, 30000)])
    words = torch.randint(30000, (64, 64))

    def loss():
        logits = model[2](functional.dropout(model[1](model[0](words))[0], 0.2))
        return functional.cross_entropy(logits.flatten(0, 1), words.flatten())

    return training(model, loss, dtype=torch.float32)


def graph_network():
    model = nn.ModuleList(nn.Linear(128, 128) for _ in range(3))
    nodes, (source, target) = torch.randn(100_000, 128), torch.randint(100_000, (2, 1_000_000))

    def loss():
        x = nodes
        for layer in model:
            messages = layer(x)[source]
            x = x.index_add(0, target, messages).tanh()
        return x.square().mean()

    return training(model, loss, torch.optim.SGD, torch.float32, momentum=0.9)


def bert():
    import transformers

    model = transformers.BertForMaskedLM(transformers.BertConfig(num_hidden_layers=4)).train()
    words = torch.randint(30000, (16, 512))
    return training(model, lambda: model(words, labels=words).loss, fused=True)


MODELS = {
    "unet3d": unet3d,
    "lstm": lstm,
    "graph_network": graph_network,
    "video": lambda: classifier("r3d_18", 8, 3, 16, 112, 112),
    "convnext": lambda: classifier("convnext_tiny", 32, 3, 224, 224),
    "mobilenet": lambda: classifier("mobilenet_v3_large", 64, 3, 224, 224),
    "swin": lambda: classifier("swin_t", 16, 3, 224, 224),
    "bert": bert,
}


def step_s(step, count: int) -> float:
    start_s = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start_s) / count


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or MODELS:
        with torch.device("cuda"):
            step = MODELS[name]()
        step_s(step, WARM_UPS)
        print(f"{name}: {1e3 * step_s(step, STEPS):.2f} ms", flush=True)
        with torch.profiler.profile(record_shapes=True) as profile:
            step_s(step, 1)
        profile.export_chrome_trace(str(Path(sys.argv[1]) / f"{name}.json.gz"))
        del step
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
