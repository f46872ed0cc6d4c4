"""The table of schemes, and telling which one a series has."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scanner_files import IR, MOLLI, dicom_series, save, save_image, signal, true_t1

import t1reg_classic as t1
from t1reg_classic import InputError, io
from t1reg_classic.io.discovery.schemes import detect
from t1reg_classic.io.formats.frames import Protocol
from t1reg_classic.scheme import SCHEMES, Facts

TISSUE = np.isfinite(true_t1())


@pytest.mark.parametrize(
    ("facts", "depth", "factor"),
    [({"inverted": False}, 0.9, 1), ({"look_locker": True}, 1.8, 0.8)],
)
def test_a_new_scheme_is_one_entry(tmp_path, monkeypatch, facts, depth, factor):
    monkeypatch.setitem(SCHEMES, "toy", Facts("Toy", ("plaything",), **facts))
    values = np.abs(signal(IR, depth=depth, gain=9000))
    save(tmp_path / "in", dicom_series(values, IR, SeriesDescription="PlayThing"))
    (found,) = io.scan(tmp_path / "in").found
    result = t1.process(found, tmp_path / "out", t1.Options(None)).result
    assert t1.open_result(result.folder).corrected.scheme == "toy"
    np.testing.assert_allclose(result.maps.t1_ms[TISSUE], factor * true_t1()[TISSUE], rtol=0.02)


@given(st.lists(st.integers(330, 1900), min_size=6, max_size=6), st.booleans(), st.booleans())
def test_siemens_molli_at_any_rhythm(beats_ms, native, in_order):
    runs = np.split(beats_ms, [4] if native else [3, 5])
    times = np.concatenate([np.cumsum([100.0 + 80 * k, *run]) for k, run in enumerate(runs)])
    protocol = Protocol((("SeriesDescription", "T1Map_LongT1" if native else "T1Map_ShortT1"),))
    times = times if in_order else np.sort(times)
    assert detect(protocol, times[None], "InversionTime", False)[0] == "molli"


def test_irregular_molli_with_another_name(tmp_path):
    times = (100, 560, 1900, 2420, 3500, 180, 1400, 1850)
    save(tmp_path / "a", dicom_series(times=times, SeriesDescription="native"))
    save(
        tmp_path / "b",
        dicom_series(times=sorted(times), SeriesDescription="x", Manufacturer="Siemens"),
    )
    assert [series.scheme for series in io.read(tmp_path)] == ["molli", "molli"]


@pytest.mark.parametrize(("times", "scheme"), [(MOLLI, "molli"), (IR, "ir")])
def test_bids_suffix_and_inheritance(tmp_path, times, scheme):
    values = np.abs(signal(times))
    (tmp_path / "IRT1.json").write_text('{"MagneticFieldStrength": 3, "InversionTime": 9}')
    (tmp_path / "acq-other_IRT1.json").write_text('{"Scheme": "sasha"}')
    for k, time in enumerate(times):
        save_image(tmp_path / "sub-1" / "anat" / f"sub-1_inv-{k}_IRT1.nii", values[..., k])
        (tmp_path / f"inv-{k}_IRT1.json").write_text(json.dumps({"InversionTime": time / 1000}))
    (series,) = io.read(tmp_path / "sub-1")
    assert (series.scheme, series.times_ms.tolist()) == (scheme, [list(times)])
    assert series.source.acquisition.field_strength_t == 3


@pytest.mark.parametrize("name", ["TI-Scout", "Look Locker", "Cine IR"])
def test_a_scout_is_no_map_even_alone(tmp_path, name):
    save(tmp_path, dicom_series(times=range(90, 1100, 40), SeriesDescription=name))
    with pytest.raises(InputError, match="a scout"):
        io.read(tmp_path)
    assert io.read(tmp_path, select=[8], scheme="molli")[0].n_frames == 26


@pytest.mark.parametrize("marked", [False, True])
def test_moco_in_a_protocols_name(tmp_path, marked):
    names = {"SeriesDescription": "MOLLI_MoCo", "ProtocolName": "MOLLI_MoCo"}
    copy = names | {"SeriesDescription": "MOLLI_MoCo_MOCO"}
    copy |= {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOCO"]} if marked else {}
    files = dicom_series(number=5) + dicom_series(**names) + dicom_series(number=9, **copy)
    save(tmp_path, files)
    found = io.scan(tmp_path).found
    assert [(series.numbers, series.source.notes) for series in found] == [((5,), ()), ((8,), ())]
