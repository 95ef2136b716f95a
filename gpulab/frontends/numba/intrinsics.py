"""Functions that Numba's IR calls and NVVM would supply, written in LLVM IR. Each is inlined where it is called."""

from typing import NamedTuple

from gpulab.frontends.cuda.ir import PURE


class Intrinsic(NamedTuple):
    returns: str
    parameters: str
    body: str


def _by_mode(cases: list[str]) -> str:
    """The mode is always a constant, so only one case survives."""
    labels = " ".join(f"i32 {number}, label %case{number}" for number in range(1, len(cases)))
    blocks = (f"case{number}:\n" + case.replace("%_", f"%in{number}.") for number, case in enumerate(cases))
    return "\n".join([f"switch i32 %mode, label %case0 [{labels}]", *blocks])


def _shuffle(mode: str) -> str:
    return f"""%_got = call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 %mask, i32 %value, i32 %lane, i32 %clamp)
        %_pair = insertvalue {{i32, i1}} {{i32 0, i1 true}}, i32 %_got, 0
        ret {{i32, i1}} %_pair"""


def _vote(mode: str) -> str:
    kind, place = ("i32", 0) if mode == "ballot" else ("i1", 1)
    return f"""%_got = call {kind} @llvm.nvvm.vote.{mode}.sync(i32 %mask, i1 %vote)
        %_pair = insertvalue {{i32, i1}} zeroinitializer, {kind} %_got, {place}
        ret {{i32, i1}} %_pair"""


def _atomic(kind: str, operation: str) -> Intrinsic:
    body = f"%old = atomicrmw {operation} ptr %at, {kind} %value monotonic\nret {kind} %old"
    return Intrinsic(kind, f"ptr %at, {kind} %value", body)


def _swapped_in(kind: str, new: str, wanted: str = "%wanted = or i1 true, true") -> Intrinsic:
    """An atomic that the GPU lacks: it swaps %new for %old if that is %wanted, again if another thread came first."""
    bits = "i32" if kind == "float" else "i64"
    body = f"""%first = load volatile {bits}, ptr %at
        br label %test
    test:
        %seen = phi {bits} [%first, %start], [%found, %swap]
        %old = bitcast {bits} %seen to {kind}
        {wanted}
        br i1 %wanted, label %swap, label %done
    swap:
        {new}
        %bits = bitcast {kind} %new to {bits}
        %result = cmpxchg ptr %at, {bits} %seen, {bits} %bits monotonic monotonic
        %found = extractvalue {{{bits}, i1}} %result, 0
        %same = icmp eq {bits} %found, %seen
        br i1 %same, label %done, label %test
    done:
        ret {kind} %old"""
    return Intrinsic(kind, f"ptr %at, {kind} %value", body)


def _extreme(kind: str, loses: str, *, replaces_nan: bool) -> Intrinsic:
    """A NaN is never stored, and only nanmax and nanmin replace one."""
    wanted = f"""%loses = fcmp {"u" if replaces_nan else "o"}{loses} {kind} %old, %value
        %is_number = fcmp ord {kind} %value, %value
        %wanted = and i1 %loses, %is_number"""
    return _swapped_in(kind, f"%new = bitcast {kind} %value to {kind}", wanted)


def _special_register(name: str) -> Intrinsic:
    """NVVM does not know that it is never negative, and so keeps Numba's code for negative indices. That costs time."""
    return Intrinsic("i32", "", f'%got = call i32 asm "mov.u32 $0, %{name};", "=r"() {PURE}\nret i32 %got')


COUNT_UP = """%wraps = icmp uge i64 %old, %value
        %next = add i64 %old, 1
        %new = select i1 %wraps, i64 0, i64 %next"""
COUNT_DOWN = """%next = sub i64 %old, 1
        %wraps = icmp uge i64 %next, %value
        %new = select i1 %wraps, i64 %value, i64 %next"""

INTRINSICS = {
    **{
        f"llvm.nvvm.read.ptx.sreg.{name}.{axis}": _special_register(f"{name}.{axis}")
        for name in ("tid", "ntid", "ctaid", "nctaid")
        for axis in "xyz"
    },
    "llvm.nvvm.shfl.sync.i32": Intrinsic(
        "{i32, i1}",
        "i32 %mask, i32 %mode, i32 %value, i32 %lane, i32 %clamp",
        _by_mode([_shuffle(mode) for mode in ("idx", "up", "down", "bfly")]),
    ),
    "llvm.nvvm.vote.sync": Intrinsic(
        "{i32, i1}",
        "i32 %mask, i32 %mode, i1 %vote",
        _by_mode([_vote(mode) for mode in ("all", "any", "uni", "ballot")]),
    ),
    **{
        f"llvm.nvvm.match.all.sync.{kind}": Intrinsic(
            "{i32, i1}",
            f"i32 %mask, {kind} %value",
            f"%got = call {{i32, i1}} @llvm.nvvm.match.all.sync.{kind}p(i32 %mask, {kind} %value)\n"
            "ret {i32, i1} %got",
        )
        for kind in ("i32", "i64")
    },
    "llvm.nvvm.atomic.load.add.f32.p0f32": _atomic("float", "fadd"),
    "llvm.nvvm.atomic.load.add.f64.p0f64": _atomic("double", "fadd"),
    "llvm.nvvm.atomic.load.inc.32.p0i32": _atomic("i32", "uinc_wrap"),
    "llvm.nvvm.atomic.load.dec.32.p0i32": _atomic("i32", "udec_wrap"),
    "___numba_atomic_u64_inc": _swapped_in("i64", COUNT_UP),
    "___numba_atomic_u64_dec": _swapped_in("i64", COUNT_DOWN),
    **{
        f"___numba_atomic_{kind}_sub": _swapped_in(kind, f"%new = fsub {kind} %old, %value")
        for kind in ("float", "double")
    },
    **{
        f"___numba_atomic_{kind}_{nan}{name}": _extreme(kind, loses, replaces_nan=bool(nan))
        for kind in ("float", "double")
        for nan in ("", "nan")
        for name, loses in (("max", "lt"), ("min", "gt"))
    },
    "cudaCGGetIntrinsicHandle": Intrinsic("i64", "i32 %scope", "ret i64 1"),
    "cudaCGSynchronize": Intrinsic(
        "i32",
        "i64 %group, i32 %flags",
        'call void asm sideeffect "barrier.grid.aligned;", "~{memory}"() convergent\nret i32 0',
    ),
}


def definition(name: str, symbol: str) -> str:
    returns, parameters, body = INTRINSICS[name]
    return f"define internal {returns} {symbol}({parameters}) alwaysinline #0 {{\nstart:\n{body}\n}}"
