import pytest

from speckseg.data.series.protocol import Protocol
from speckseg.data.series.weighting import has_contrast_agent, weighting_of
from speckseg.io.acquisition import Acquisition

DESCRIBED = {
    "FLAIR": ["t2_tirm_tra_dark-fluid", "Ax T2FLAIR", "3D_Brain_VIEW_FLAIR", "t2_spc_da-fl_sag"],
    "T1": ["t1_mprage_sag", "sT1W_3D_TFE", "Sag T1 FLAIR", "3DT1", "AxT1+C", "Ax FSPGR BRAVO"],
    "T2": ["t2_tse_tra", "eT2W", "Ax T2 PROPELLER"],
    "T2*": ["SWI_Images", "Ax T2* GRE", "t2_fl2d_tra_hemo"],
    "DWI": ["ep2d_diff_3scan_trace_TRACEW", "isoDWI b1000"],
    "ADC": ["ep2d_diff_ADC", "dADC", "Apparent Diffusion Coefficient (mm2/s)"],
    None: ["", "Ludwig", "pd+t2_tse", "WT12", "T12", "broadcast"],
}


def test_descriptions_as_scanners_write_them():
    expected = {text: weighting for weighting, texts in DESCRIBED.items() for text in texts}
    assert {text: weighting_of(Acquisition(text, modality="MR")) for text in expected} == expected


@pytest.mark.parametrize(
    ("description", "timing", "expected"),
    [
        ("t2_tirm", (9000, 90, 2500), "FLAIR"),
        ("FLAIR", (2000, 9, 860), "T1"),
        ("", (4000, 50, 170), "STIR"),
        ("", (500, 10, None), "T1"),
        ("", (4000, 100, None), "T2"),
        ("", (4800, 300, None), None),
        ("", (11000, 125, None), None),
    ],
)
def test_timing_tells_where_it_is_sure(description, timing, expected):
    fields = dict(zip(("repetition_ms", "echo_ms", "inversion_ms"), timing, strict=True))
    assert weighting_of(Acquisition(description, modality="MR", **fields)) == expected


def test_contrast_agents_in_names():
    expected = {
        "t1ce": True,
        "T1 +C": True,
        "t1c": True,
        "T1 post": True,
        "T1 pre contrast": False,
        "t1": False,
        "a": None,
    }
    assert {name: has_contrast_agent(Acquisition(name)) for name in expected} == expected


@pytest.mark.parametrize(
    ("channel", "names", "expected"),
    [
        ("image", ["P14_T1_FLAIR", "P14_T2_FLAIR"], ("FLAIR",)),
        ("image", ["p1_t1", "p1_t2"], ()),
        ("image", ["p1_t1", "p2"], ()),
        ("T2w", ["p1_t1"], ("T2",)),
    ],
)
def test_file_names_count_only_if_all_agree(channel, names, expected):
    assert Protocol.of(channel, [Acquisition(name) for name in names]).weightings == expected
