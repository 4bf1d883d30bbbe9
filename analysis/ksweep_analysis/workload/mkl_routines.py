"""MKL's routines as ksweep's problems, or as stand-ins, from the arguments that it logs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil

from .problems import (
    ARITHMETIC,
    MEMORY,
    SCALAR_BYTES,
    Problem,
    Work,
    can_run,
    copy,
    fft,
    gap,
    matmul,
    matmul_flops,
    problem,
    spmv,
)

DTYPES = dict(S="f32", D="f64", C="f32", Z="f64", H="f16", BF16="bf16", F16="f16", S8="int8")
PRODUCT = re.compile(
    r"([SDCZH]?)GEMM(?:3M|_(BF16|F16|S8)[^_]*)?(_COMPUTE)?(_BATCH)?(?:_STRIDED)?(?:_64)?"
)
# Precision, domain, direction, placement, extents and batch. Strides may follow, after colons.
TRANSFORM = re.compile(r"([sd])([cr])([fb])[io](\d+(?:x\d+)*)(?:[*v](\d+))?")
SPARSE = re.compile(r"mkl_sparse_([sdcz])_(mv|dotmv|mm|trsv|trsm|symgs|symgs_mv)(?:_64)?")
WITH_WORKSPACE = re.compile("EV|GV|QR|LQ|^GE(?!MV|R.?$)|^(OR|UN|ST)|TR[DF]$|[EY]SV$")
NO_OP = "ksweep has no op for it"

Part = tuple[Work, float, float]  # of one call: its calls of the case, and its share of the time


@dataclass(frozen=True)
class Routine:
    """One call. Of its arguments, `letters` are the options and `sizes` the whole numbers."""

    name: str
    dtype: str
    is_complex: bool
    letters: str
    sizes: list[int]

    def case(self, found: Problem, is_exact: bool, limit: str = ARITHMETIC) -> Work:
        return Work(found, self.name) if is_exact else Work(found, self.name, True, limit, NO_OP)

    def product(self, m: int, n: int, k: float, trans_a: bool = False) -> Work:
        """In the terms of BLAS. A triangle counts as half of `k`."""
        found = matmul(self.dtype, n, m, ceil(k), 1, False, trans_a, self.is_complex)
        return self.case(found, False)

    def solver(self, op: str, n: int, times: float = 1, is_exact: bool = False) -> Work:
        """With so many `times` the arithmetic of that op for this `n`."""
        n = round(n * times ** (1 / 3))
        return self.case(problem(op, self.dtype, n=n, complex=self.is_complex), is_exact)

    def stream(self, elements: int, passes: int) -> Work:
        """It reads and writes `passes` arrays. A triad has three."""
        length = ceil(elements * (1 + self.is_complex) * passes / 3)
        return self.case(problem("triad", self.dtype, length=length), passes == 3, MEMORY)


def _gemv(call: Routine) -> Work:
    rows, columns, trans = *call.sizes[:2], call.letters[0] != "N"
    n, k = (columns, rows) if trans else (rows, columns)
    return call.case(matmul(call.dtype, 1, n, k, 1, False, trans, call.is_complex), True)


def _copy(call: Routine) -> Work:
    size = call.sizes[0] * SCALAR_BYTES[call.dtype] * (1 + call.is_complex)
    return call.case(copy(size), True)


def _sided(share: float, call: Routine) -> Work:
    """A square matrix times, or into, another from the left or the right."""
    m, n = call.sizes[:2]
    return call.product(m, n, share * (m if call.letters[0] == "L" else n))


def _rank_update(share: float, call: Routine) -> Work:
    n, k = call.sizes[:2]
    return call.product(n, n, share * k, call.letters[1] != "N")


def _oblong(op: str, times: float, call: Routine) -> Work:
    short, long = sorted(call.sizes[:2])
    return call.solver(op, short, times * long / short, times == 1 and short == long)


def _gesv(call: Routine) -> Work:
    n, sides = call.sizes[:2]
    is_exact = sides <= max(n / 16, 1)
    return call.solver("solve", n, 1 if is_exact else 1 + 3 * sides / n, is_exact)


def _eigh(call: Routine) -> Work:
    has_vectors = call.letters[0] == "V"
    is_exact = has_vectors and call.letters[1] not in "VI"  # as opposed to some of them
    return call.solver("eigh", call.sizes[0], 1 if has_vectors else 0.4, is_exact)


# By the name without its type. The factors are ratios of the textbooks' counts of arithmetic.
_BY_NAMES: dict[str, Callable[[Routine], Work]] = {
    "AXPY AXPBY": lambda c: c.stream(c.sizes[0], 3),
    "DOT DOTC DOTU SCAL RSCL": lambda c: c.stream(c.sizes[0], 2),
    "NRM2 ASUM AMAX AMIN": lambda c: c.stream(c.sizes[0], 1),
    "SWAP ROT ROTM": lambda c: c.stream(c.sizes[0], 4),
    "COPY": _copy,
    "GEMV": _gemv,
    "GER GERC GERU LACPY OMATCOPY IMATCOPY": lambda c: c.stream(c.sizes[0] * c.sizes[1], 2),
    "SYR HER SYR2 HER2 SPR HPR": lambda c: c.stream(c.sizes[0] ** 2, 1),
    "SYMV HEMV TRMV TRSV SPMV HPMV TPMV TPSV": lambda c: c.product(c.sizes[0], 1, c.sizes[0] / 2),
    "SYMM HEMM": partial(_sided, 1),
    "TRSM TRMM": partial(_sided, 0.5),
    "ORMQR UNMQR ORMLQ UNMLQ ORMTR UNMTR ORMBR UNMBR": partial(_sided, 1),
    "SYRK HERK GEMMT GEMMTR": partial(_rank_update, 0.5),
    "SYR2K HER2K": partial(_rank_update, 1),
    "GETRS POTRS SYTRS HETRS TRTRS": lambda c: c.product(c.sizes[0], c.sizes[1], c.sizes[0]),
    "SYGST HEGST": lambda c: c.product(c.sizes[1], c.sizes[1], c.sizes[1] / 2),
    "GETRF": partial(_oblong, "solve", 1),
    "GESV": _gesv,
    "POTRF PPTRF POSV SYTRF HETRF SYSV HESV TRTRI": lambda c: c.solver("solve", c.sizes[0], 0.5),
    "POTRI SYTRI HETRI GESVX POSVX": lambda c: c.solver("solve", c.sizes[0]),
    "GETRI": lambda c: c.solver("solve", c.sizes[0], 2),
    "GEQRF GELQF GEQRT GEQP3 ORGQR UNGQR ORGLQ UNGLQ GELS GELSY": partial(_oblong, "solve", 2),
    "SYEV HEEV SYEVD HEEVD SYEVR HEEVR SYEVX HEEVX SPEV HPEV SPEVD HPEVD": _eigh,
    "SYGV HEGV SYGVD HEGVD SYGVX HEGVX": lambda c: c.solver("eigh", c.sizes[1], 1.3),
    "SYTRD HETRD STEDC ORGTR UNGTR": lambda c: c.solver("eigh", c.sizes[0], 0.4),
    "GEEV GEEVX GEES GGEV GEHRD HSEQR": lambda c: c.solver("eigh", c.sizes[0], 4),
    "GESVD GESDD GEBRD GELSD GELSS": partial(_oblong, "eigh", 2),
}
READERS = {name: reader for names, reader in _BY_NAMES.items() for name in names.split()}
_PREFIX = "(?:MKL_)?I?([SDCZ]{1,2}?)"  # the type, which has two letters where real meets complex
TYPED = re.compile(rf"{_PREFIX}({'|'.join(READERS)})(_BATCH(?:_STRIDED)?)?(?:_64)?")


def parts_of(name: str, arguments: str) -> list[Part]:
    try:
        if name == "FFT":
            parts = [(Work(found, name), 1.0, 1.0) for found in _transform(arguments)]
        elif match := PRODUCT.fullmatch(name):
            parts = _products(match, arguments)
        elif match := SPARSE.fullmatch(name):
            parts = [(*_sparse(match, arguments), 1)]
        elif match := TYPED.fullmatch(name):
            parts = [(*_typed(match, arguments), 1)]
        else:
            parts = []
    except (LookupError, ValueError, ZeroDivisionError):
        parts = []
    parts = [part for part in parts if not part[0].is_run or can_run(part[0].problem)]
    return parts or [(_unknown(name), 1, 1)]


def _unknown(name: str) -> Work:
    """Most of LAPACK multiplies, and so gets a product that takes as long as its stand-in."""
    if name.startswith("mkl_sparse") or "_PACK" in name:
        return gap(name, NO_OP, MEMORY)
    if re.fullmatch("[SDCZ](?!GT|PT|LA|ROT|[A-Z]{2}[MS]V$)[A-Z]{4}\\w*", name):
        return gap(name, NO_OP, ARITHMETIC, DTYPES[name[0]], bytes=1, complex=name[0] in "CZ")
    return gap(name, NO_OP)


def _typed(match: re.Match[str], text: str) -> tuple[Work, float]:
    arguments = [each.strip() for each in text.split(",")]
    sizes = [int(each) for each in arguments if re.fullmatch(r"-?\d+", each)]
    if WITH_WORKSPACE.search(match[2]) and -1 in sizes[-4:-1]:
        return gap(match[0], "it only asks for the size of its workspace"), 1
    letters = "".join(each for each in arguments if each.isalpha() and len(each) == 1).upper()
    is_complex = bool({"C", "Z"} & set(match[1]))
    call = Routine(match[0], DTYPES[match[1][0]], is_complex, letters, sizes)
    return READERS[match[2]](call), sizes[-1] if match[3] else 1


def _products(match: re.Match[str], text: str) -> list[Part]:
    """MKL logs a row-major call as the equal column-major one, so all are turned round. Where a
    batch has several groups, each argument is a list in braces, cut short after five."""
    dtype, is_complex = DTYPES[match[2] or match[1]], match[1] in ("C", "Z")
    lists = re.findall(r"\{[^}]*\}|[^,]+", text)
    arguments = [each.strip("{}").removesuffix(",...").split(",") for each in lists]
    sizes = arguments[3:6] if dtype == "int8" else arguments[2:5]  # after the kind of offset
    batches = arguments[-1] if match[4] else ["1"]
    products = [
        matmul(dtype, int(n), int(m), int(k), int(batch), b in "TtCc", a in "TtCc", is_complex)
        for a, b, m, n, k, batch in zip(*arguments[:2], *sizes, batches, strict=True)
    ]
    products = list(filter(can_run, products))
    total = sum(map(matmul_flops, products))
    work, calls = Work(products[0], match[0]), 1.0
    if "...}" in text:
        work = work._replace(stand_in=True, limited_by=ARITHMETIC, reason="the log has five groups")
        calls = int(lists[-2]) / len(products)
    return [(work._replace(problem=each), calls, matmul_flops(each) / total) for each in products]


def _sparse(match: re.Match[str], text: str) -> tuple[Work, float]:
    told = dict(re.findall(r"(\w+):(\w+)", text))
    rows, is_complex = int(told["dims"].partition("x")[0]), match[1] in "cz"
    found = spmv(DTYPES[match[1].upper()], rows, int(told["nnz"]))
    is_plain = told["fmt"] == "csr" and told["op"] == "N" and "[GEN" in text and not is_complex
    if is_plain and match[2] in ("mv", "dotmv"):
        return Work(found, match[0]), 1
    calls = int(told.get("cols", 1)) * (1 + is_complex) * (2 if "symgs" in match[2] else 1)
    return Work(found, match[0], True, MEMORY, NO_OP), calls


def _transform(text: str) -> list[Problem]:
    """MKL logs the slowest axis first, for Fortran too."""
    match = TRANSFORM.fullmatch(re.sub(r":-?\d+", "", text.partition(",")[0]))
    if not match:
        return []
    inverse = match[3] == "b"
    kind = "c2c" if match[2] == "c" else "c2r" if inverse else "r2c"
    extents = [int(extent) for extent in match[4].split("x")]
    return fft(DTYPES[match[1].upper()], extents, int(match[5] or 1), kind, inverse)
