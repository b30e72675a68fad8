import pandas as pd
import pytest

import scoretally
from samples import confusion_of
from scoretally import InputError

pytestmark = pytest.mark.usefixtures("spark")

CLEAN = "y,p,region\n0,0.1,007\n1,0.9,NA\n1,0.2,NA\n"


def evaluate(path):
    return scoretally.evaluate(path, label="y", score="p", by="region")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN + ",,\n\n",
        CLEAN.replace("y,p,region", "Y, p ,Region").replace("0.9", '"0.9"'),
    ],
    ids=["clean", "windows", "empty rows", "padded header"],
)
def test_csv_cells_stay_as_typed(tmp_path, text):
    write(tmp_path, {"rows.csv": text})
    result = evaluate(tmp_path / "rows.csv")
    assert (confusion_of(result, "007"), confusion_of(result, "NA")) == ([1, 0, 0, 0], [0, 0, 1, 1])


def test_partition_values_stay_as_typed(tmp_path):
    for region in ("007", "7"):
        (tmp_path / f"region={region}").mkdir()
        pd.DataFrame({"y": [1], "p": [0.9]}).to_parquet(tmp_path / f"region={region}" / "part.parquet")
    assert list(evaluate(tmp_path).summary("region").region) == ["007", "7"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is empty"),
        ({"a.csv": ""}, "is empty"),
        ({"a.csv": "y,p,region\n"}, "is empty"),
        ({"a.csv": CLEAN + "1,0,75,EU\n"}, "more or fewer cells than the header: 1,0,75,EU"),
        ({"a.csv": CLEAN, "b.csv": "p,y,region\n1,0,EU\n"}, "another order"),
        ({"a.csv": CLEAN, "b.parquet": "PAR1"}, "mixes CSV with other files"),
        ({"a.parquet": CLEAN}, "not a whole Parquet file"),
        ({"a.parquet": pd.DataFrame({"y": [1]}).to_parquet(), "_delta_log/0.json": "{}"}, "Delta table"),
    ],
)
def test_bad_files_are_refused_with_their_cause(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path)


def test_a_missing_input_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere' does not exist"):
        evaluate(tmp_path / "nowhere")
