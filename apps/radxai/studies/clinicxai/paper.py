"""What the paper published, to set beside our figures. None of it is measured here."""

TITLE = "Leveraging Expert Input for Robust and Explainable AI-Assisted Lung Cancer Detection in Chest X-rays"
DATA = (
    "The paper used 19,478 PA images of MIMIC-CXR (2,384 with Lung Lesion, the rest No Finding), undersampled before "
    "it split them by image into 10 folds, and trained InceptionV3 at 512 px. Where the data, split or network above "
    "differ, its figures are not comparable with ours."
)

# Precision, recall, F1, and accuracy on cancer, on healthy and on all images.
TABLE_III = {
    "ClinicXAI": (0.823, 0.984, 0.891, 0.984, 0.974, 0.977),
    "InceptionV3": (0.669, 0.960, 0.782, 0.960, 0.936, 0.939),
    "XCBs": (0.697, 0.955, 0.801, 0.955, 0.947, 0.949),
}

# Concepts captured on all, on cancer and on healthy images.
TABLE_II = {"ClinicXAI": (1.0, 1.0, 1.0), "CXR-LLaVA": (0.726, 0.523, 0.936), "XCBs": (0.852, 0.801, 0.893)}
