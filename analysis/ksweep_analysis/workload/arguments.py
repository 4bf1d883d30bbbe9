"""An operator's arguments, as PyTorch's profiler records them."""

import json
from math import prod
from typing import Any, NamedTuple

from .problems import SCALAR_BYTES


class Type(NamedTuple):
    name: str  # in a call of the op aten
    size_bytes: int
    in_collectives: str


# By the names of C++, which a trace's operators and kernels share.
TYPES = {
    "double": Type("f64", 8, "Double"),
    "float": Type("f32", 4, "Float"),
    "c10::Half": Type("f16", 2, "Half"),
    "c10::BFloat16": Type("bf16", 2, "BFloat16"),
    "c10::complex<double>": Type("c128", 16, "ComplexDouble"),
    "c10::complex<float>": Type("c64", 8, "ComplexFloat"),
    "c10::Float8_e4m3fn": Type("fp8", 1, "Float8_e4m3fn"),
    "long int": Type("int64", 8, "Long"),
    "long": Type("int64", 8, "Long"),
    "int": Type("int32", 4, "Int"),
    "short int": Type("int16", 2, "Short"),
    "signed char": Type("int8", 1, "Char"),
    "unsigned char": Type("uint8", 1, "Byte"),
    "bool": Type("bool", 1, "Bool"),
}
OTHER_TYPE = Type("", 1, "")


class Arguments(NamedTuple):
    """Of one call, by their position in the operator's schema."""

    dims: list[Any]
    strides: list[Any]
    types: list[str]
    texts: list[str]

    def dtype(self, position: int) -> str:
        """Of each part of a complex type, and empty where ksweep lacks it. All fp8 is as fast."""
        kind = self.types[position].removeprefix("c10::complex<").removesuffix(">")
        name = "fp8" if kind.startswith("c10::Float8") else TYPES.get(kind, OTHER_TYPE).name
        return name if name in SCALAR_BYTES else ""

    def is_complex(self, position: int) -> bool:
        return "complex" in self.types[position]

    def value(self, position: int) -> Any:
        """A whole number, a flag or a list of them; None for an argument that was left out."""
        text = self.texts[position] if position < len(self.texts) else ""
        return json.loads(text.lower()) if text else None

    def is_channels_last(self, position: int) -> bool:
        dims, strides = self.dims[position], self.strides[position]
        return len(dims) >= 4 and strides[1] == 1 and strides[-1] >= max(dims[1], 2)

    def has_sparse(self) -> bool:
        """Whether a tensor has dimensions but no strides."""
        return any(dims and not steps for dims, steps in zip(self.dims, self.strides, strict=False))

    def tensors(self) -> tuple[str, int]:
        """The type of the largest, and the bytes of all. An axis that is broadcast counts once."""
        try:
            sizes = [
                (
                    prod(n for n, step in zip(dims, self.strides[i], strict=True) if step)
                    * TYPES.get(self.types[i], OTHER_TYPE).size_bytes,
                    self.dtype(i),
                )
                for i, dims in enumerate(self.dims)
                if dims and self.types[i] != "TensorList"
            ]
            return max(sizes)[1], int(sum(size for size, _ in sizes))
        except (LookupError, TypeError, ValueError):  # there is none, or one is sparse or nested
            return "", 0
