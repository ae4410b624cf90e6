"""The bridge to OpenFst's pywrapfst, which is imported only when it is needed."""

from collections.abc import Sequence
from typing import Any

from wfst_asr.errors import WfstAsrError
from wfst_asr.fst.files import LabelledFst, format_fst, parse_fst
from wfst_asr.fst.flat import Fst

DELTA = 1 / 1024  # costs closer than this count as equal, here and in the kernels


def library() -> Any:
    try:
        import pywrapfst
    except ImportError as error:
        raise WfstAsrError(
            "this needs OpenFst's pywrapfst, which comes with pynini: `pip install pynini` "
            "on x86-64 Linux, or `conda install -c conda-forge pynini` elsewhere"
        ) from error
    return pywrapfst


def to_openfst(
    fst: Fst,
    input_symbols: Sequence[str] | None = None,
    output_symbols: Sequence[str] | None = None,
    arc_type: str = "standard",
) -> Any:
    return library().Fst.read_from_string(format_fst(fst, input_symbols, output_symbols, arc_type))


def from_openfst(fst: Any, name: str = "the FST") -> LabelledFst:
    return parse_fst(fst.write_to_string(), name)


def _result(fst: Any) -> Fst:
    """OpenFst leaves no state at all where nothing is accepted; the kernels leave the start."""
    if not fst.num_states():
        fst.set_start(fst.add_state())
    return from_openfst(fst).fst


def determinize_composition(left: Fst, right: Fst) -> Fst:
    composed = library().compose(
        to_openfst(left, arc_type="log").arcsort("olabel"),
        to_openfst(right, arc_type="log").arcsort("ilabel"),
    )
    return _result(library().determinize(composed, delta=DELTA))


def minimize(fst: Fst) -> Fst:
    """Minimize with labels and weights encoded, so that nothing is pushed."""
    encoded = library().arcmap(to_openfst(fst), delta=DELTA, map_type="quantize")
    mapper = library().EncodeMapper("standard", encode_labels=True, encode_weights=True)
    return _result(encoded.encode(mapper).minimize(allow_nondet=True).decode(mapper))
