"""What the paper published, to set beside our figures. None of it is measured here."""

TITLE = "Why Are Explainable AI Methods for Prostate Lesion Detection Rated Poorly by Radiologists?"
DATA = (
    "The paper used T2 slices of 204 PROSTATEx patients, cropped to 120 px about the gland and split 70/30, and a VGG "
    "with ImageNet weights. Ten radiologists then read and rated its explanations. Where the data or network above "
    "differ, its figures are not comparable with ours."
)

CLASSIFIER = {"auc": 0.87, "sensitivity": 0.85, "specificity": 0.88}

# The radiologists' F1 with each method (Table 3), and its usefulness to them from 1 to 5 (Table 4).
READERS = {
    "Grad-CAM": (0.57, 3.14),
    "SHAP": (0.68, 2.0),
    "DeepLIFT": (0.75, 3.42),
    "Integrated Gradients": (0.58, 3.28),
    "SmoothGrad": (0.45, 2.85),
    "CXPlain": (0.78, 3.28),
    "DistDeepSHAP": (0.79, 3.33),
    "B-LRP": (0.49, 3.66),
    "BayLIME": (0.84, 3.8),
}
UNAIDED_F1 = 0.59
