import numpy as np
import pytest
from PIL import Image

from radcore import InputError
from raddata import read_dataset
from raddata.dataset import BOX_EDGES

KAGGLE = """image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max
aa,Nodule/Mass,8,R1,20,10,60,30
aa,Nodule/Mass,8,R2,24,12,64,32
aa,Nodule/Mass,8,R2,150,50,170,70
aa,No finding,14,R3,,,,
bb,Cardiomegaly,3,R1,50,50,150,90
bb,No finding,14,R2,,,,
bb,No finding,14,R3,,,,
cc,No finding,14,R1,,,,
"""


@pytest.fixture
def kaggle(tmp_path, make_dicom):
    (tmp_path / "train").mkdir()
    for name in ("aa", "bb", "cc"):
        image = make_dicom(np.zeros((100, 200), np.uint8), PatientSex="F", PatientAge="061Y")
        image.save_as(tmp_path / f"train/{name}.dicom", enforce_file_format=True)
    (tmp_path / "train.csv").write_text(KAGGLE)
    return tmp_path


@pytest.mark.parametrize(
    ("rule", "nodules", "large_heart"),
    [
        ("union", [[0.1, 0.1, 0.3, 0.3], [0.12, 0.12, 0.32, 0.32], [0.75, 0.5, 0.85, 0.7]], 1),
        ("fusion", [[0.11, 0.11, 0.31, 0.31], [0.75, 0.5, 0.85, 0.7]], 1),
        ("majority", [[0.11, 0.11, 0.31, 0.31]], 0),
    ],
)
def test_each_rule_combines_boxes_and_findings(kaggle, rule, nodules, large_heart):
    dataset = read_dataset(kaggle, box_rule=rule)
    assert list(dataset.boxes) == ["id", "finding", *BOX_EDGES]
    np.testing.assert_allclose(dataset.boxes.query("finding == 'Nodule/Mass'")[BOX_EDGES], nodules)
    assert (dataset.boxes["id"] == "bb").sum() == large_heart
    assert dataset.findings["Cardiomegaly"].tolist() == [0, large_heart, 0]
    assert dataset.findings["No Finding"].tolist() == [0, 1 - large_heart, 1]


def test_without_a_rule_the_readers_stay_apart(kaggle):
    dataset = read_dataset(kaggle)
    assert dataset.boxes["reader"].tolist() == ["R1", "R2", "R2", "R1"]
    assert dataset.findings[["Nodule/Mass", "Cardiomegaly"]].to_numpy().tolist() == [[1, 0], [0, -1], [0, 0]]
    assert dataset.cases.loc[0, ["sex", "age", "readers"]].tolist() == ["F", 61, 3]
    with pytest.raises(InputError, match="Unknown box rule"):
        read_dataset(kaggle, box_rule="mean")


def test_one_readers_two_boxes_are_no_majority(kaggle):
    (kaggle / "train.csv").write_text(KAGGLE.replace("8,R1,20", "8,R2,20"))
    assert read_dataset(kaggle, box_rule="majority").boxes.empty


def test_physionet_has_a_consensus_test_part_and_diagnoses(kaggle):
    tables = kaggle / "annotations"
    tables.mkdir()
    (kaggle / "train.csv").unlink()
    (tables / "annotations_train.csv").write_text(KAGGLE.partition("cc,")[0])
    (tables / "annotations_test.csv").write_text("image_id,class_name,x_min,y_min,x_max,y_max\ncc,Edema,0,0,50,50\n")
    (tables / "image_labels_test.csv").write_text(
        "image_id,COPD,Lung tumor,Pneumonia,Tuberculosis,Other disease\ncc,0,0,0,0,1\n"
    )
    dataset = read_dataset(kaggle, box_rule="majority")
    assert dataset.cases["split"].tolist() == ["train", "train", "test"]
    assert dataset.boxes.iloc[-1].tolist() == ["cc", "Edema", 0, 0, 0.25, 0.5]
    assert dataset.findings.loc[2, ["Edema", "Other diseases", "COPD"]].tolist() == [1, 1, 0]


def test_a_missing_image_has_no_boxes_and_a_resized_copy_needs_its_size(kaggle):
    (kaggle / "train/bb.dicom").unlink()
    assert set(read_dataset(kaggle).boxes["id"]) == {"aa"}
    Image.new("L", (64, 64)).save(kaggle / "train/bb.png")
    with pytest.raises(InputError, match=r"line 6: .* converted copy"):
        read_dataset(kaggle)
    (kaggle / "train.csv").write_text(KAGGLE.replace("\n", ",200,100\n").replace("200,100", "width,height", 1))
    assert read_dataset(kaggle).boxes.iloc[-1][BOX_EDGES].tolist() == [0.25, 0.5, 0.75, 0.9]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Cardiomegaly", "Big heart", "not a VinDr-CXR finding"),
        ("50,50,150,90", "50,50,40,90", "no area"),
        ("50,50,150,90", "50,50,1500,90", "outside its image"),
        ("50,50,150,90", "50,,150,90", "blank"),
    ],
)
def test_a_faulty_row_is_named(kaggle, old, new, cause):
    (kaggle / "train.csv").write_text(KAGGLE.replace(old, new))
    with pytest.raises(InputError, match=f"line 6: .*{cause}"):
        read_dataset(kaggle)
