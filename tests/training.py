"""The training ops as NumPy formulas, which keep the type of their arguments."""

import itertools

import numpy as np

EPS = 1e-5


def repeat_heads(q, tensor):
    return np.repeat(tensor, q.shape[1] // tensor.shape[1], 1)


def scores(q, k, causal):
    s = q @ repeat_heads(q, k).swapaxes(2, 3) * q.shape[3] ** -0.5
    seen = np.tri(*s.shape[2:], s.shape[3] - s.shape[2], bool)
    return np.where(seen | (not causal), s, -np.inf)


def attention(q, k, v, causal=False, narrow=np.copy, **_):
    """`narrow` rounds what a kernel feeds its second product."""
    s = scores(q, k, causal)
    p = np.exp(s - s.max(3, keepdims=True))
    return (narrow(p) @ repeat_heads(q, v) / p.sum(3, keepdims=True),)


def attention_backward(q, k, v, o, lse, do, causal=False, narrow=np.copy, **_):
    p = np.exp(scores(q, k, causal) - lse[..., None])
    ds = narrow(p * (do @ repeat_heads(q, v).swapaxes(2, 3) - (do * o).sum(3, keepdims=True)))
    scale, grouped = q.shape[3] ** -0.5, (*k.shape[:2], -1, *k.shape[2:])
    dk, dv = ds.swapaxes(2, 3) @ q * scale, narrow(p).swapaxes(2, 3) @ do
    return ds @ repeat_heads(q, k) * scale, dk.reshape(grouped).sum(2), dv.reshape(grouped).sum(2)


def rms_norm(x, scale, **_):
    return (x / np.sqrt((x * x).mean(1, keepdims=True) + EPS) * scale,)


def batch_norm(x, scale, shift, **_):
    mean, rstd = x.mean((0, 2, 3)), 1 / np.sqrt(x.var((0, 2, 3)) + EPS)
    centred = x - mean[:, None, None]
    return centred * (rstd * scale)[:, None, None] + shift[:, None, None], mean, rstd


def norm_backward(dy, x, scale, mean, rstd, normalised, summed):
    n, g = (x - mean) * rstd, dy * scale
    dx = g - g.mean(normalised, keepdims=True) - n * (g * n).mean(normalised, keepdims=True)
    return rstd * dx, (dy * n).sum(summed), dy.sum(summed)


def layer_norm_backward(dy, x, scale, mean, rstd, **_):
    return norm_backward(dy, x, scale, mean[:, None], rstd[:, None], 1, 0)


def batch_norm_backward(dy, x, *vectors, **_):
    return norm_backward(dy, x, *(each[:, None, None] for each in vectors), (0, 2, 3), (0, 2, 3))


def windows(dy, params):
    """For each tap, its place in the filters, and the pixels of the padded X that it meets."""

    def along(axis, outputs):
        stride, dilation = params.get(f"stride_{axis}", 1), params.get(f"dilation_{axis}", 1)
        for tap in range(params[f"kernel_{axis}"]):
            yield tap, slice(tap * dilation, tap * dilation + outputs * stride, stride)

    for (i, rows), (j, columns) in itertools.product(*map(along, "hw", dy.shape[2:])):
        yield (..., i, j), (..., rows, columns)


def in_groups(images, groups):
    return images.reshape(len(images), groups, -1, *images.shape[2:])


def conv2d_backward_data(dy, w, height, width, groups=1, pad_h=0, pad_w=0, **params):
    dx = np.zeros((len(dy), groups, w.shape[1], height + 2 * pad_h, width + 2 * pad_w), dy.dtype)
    w = w.reshape(groups, -1, *w.shape[1:])
    for tap, window in windows(dy, params):
        dx[window] += np.einsum("ngohw,goi->ngihw", in_groups(dy, groups), w[tap])
    dx = dx[..., pad_h : pad_h + height, pad_w : pad_w + width]
    return (dx.reshape(len(dy), -1, height, width),)


def conv2d_backward_weights(x, dy, groups=1, pad_h=0, pad_w=0, bias=False, **params):
    x = in_groups(np.pad(x, [(0, 0), (0, 0), (pad_h,) * 2, (pad_w,) * 2]), groups)
    dw = np.zeros((dy.shape[1], x.shape[2], params["kernel_h"], params["kernel_w"]), x.dtype)
    for tap, window in windows(dy, params):
        dw[tap] = np.concatenate(np.einsum("ngohw,ngihw->goi", in_groups(dy, groups), x[window]))
    return (dw, dy.sum((0, 2, 3)))[: 1 + bias]


def to_bits(values, bits, how=np.round):
    """Keeps this many significant bits."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(how(np.ldexp(fraction, bits)), exponent - bits)
