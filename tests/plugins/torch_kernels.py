"""Sound and faulty kernels in PyTorch, for every backend."""

import torch

import ksweep

WAYS = ["temporaries", "skips_one", "spoils_input", "overruns", "tf32", "other_stream"]
side_streams = []


@ksweep.implementation("matmul", options={"way": WAYS})
@ksweep.implementation("matmul", backend="gpu", options={"way": WAYS})
def mine(a, b, out, *, way, state):
    assert not torch.backends.cudnn.benchmark, "chance would pick a convolution's kernel"
    if way == "other_stream":
        side_streams[:] = side_streams or [torch.cuda.Stream()]
        with torch.cuda.stream(side_streams[0]):
            torch.bmm(a, b, out=out)
        return
    torch.backends.cuda.matmul.allow_tf32 |= way == "tf32"
    product = (2 * a) @ b / 2
    written = slice(-1 if way == "skips_one" else None)
    out.view(-1)[written] = product.view(-1)[written]
    if way == "spoils_input":
        b[0, 1, 2:5].zero_()
    if way == "overruns":
        out.as_strided([1], [1], out.storage_offset() + out.numel()).zero_()


@ksweep.implementation("copy", backend="gpu")
def located(source, out):
    """Gives the source's page of memory, and its place in that."""
    ksweep.remark("{} {}".format(*divmod(source.data_ptr(), 2 << 20)))
    out.copy_(source)


@ksweep.implementation("copy", backend="gpu", options={"way": ["item", "device", "random"]})
def unrecordable(source, out, *, way):
    out.copy_(source)
    if way == "device":
        torch.cuda.synchronize()
    else:
        (torch.rand(1, device=out.device) if way == "random" else out[0]).item()
