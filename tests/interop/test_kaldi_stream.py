import pytest
from builders import written

from wfst_asr import FileError
from wfst_asr.interop.kaldi_mdl import read_mdl


def test_an_integer_that_kaldi_could_not_hold_is_damage(tmp_path):
    entry = f"<TopologyEntry> <ForPhones> 1 </ForPhones> <State> 0 <PdfClass> {2**31}"
    with pytest.raises(FileError, match="32 bits"):
        read_mdl(written(tmp_path / "final.mdl", f"<TransitionModel> <Topology> {entry} "))
