"""What the paper published, to set beside our figures. None of it is measured here."""

TITLE = "Robust Explanation Supervision for False Positive Reduction in Pulmonary Nodule Detection"
DATA = (
    "The paper cut 68,130 blocks from all 1,010 patients of LIDC-IDRI, of which 4% show a nodule, and trained a whole "
    "ResNet-18 on them at 224 px, which gives maps of 7 x 7 cells. It does not say at which threshold Table 2 measures "
    "the IoU. Where the data or network above differ, its figures are not comparable with ours."
)

# Table 2: the AUC's mean and deviation, then the IoU's.
TABLE_2 = {
    (10, "baseline"): (0.661, 0.023, 0.033, 0.009),
    (10, "genesis"): (0.600, 0.043, 0.032, 0.022),
    (10, "haics"): (0.669, 0.052, 0.027, 0.015),
    (10, "rxd_l"): (0.665, 0.058, 0.042, 0.036),
    (10, "rxd_g"): (0.670, 0.021, 0.046, 0.033),
    (30, "baseline"): (0.709, 0.038, 0.029, 0.011),
    (30, "genesis"): (0.668, 0.046, 0.047, 0.008),
    (30, "haics"): (0.710, 0.056, 0.043, 0.004),
    (30, "rxd_l"): (0.698, 0.061, 0.050, 0.006),
    (30, "rxd_g"): (0.722, 0.046, 0.063, 0.015),
    (50, "baseline"): (0.753, 0.025, 0.039, 0.015),
    (50, "genesis"): (0.669, 0.060, 0.042, 0.009),
    (50, "haics"): (0.751, 0.029, 0.056, 0.014),
    (50, "rxd_l"): (0.752, 0.013, 0.064, 0.007),
    (50, "rxd_g"): (0.764, 0.038, 0.069, 0.010),
    (100, "baseline"): (0.834, 0.018, 0.050, 0.006),
    (100, "genesis"): (0.735, 0.040, 0.059, 0.006),
    (100, "haics"): (0.820, 0.014, 0.092, 0.019),
    (100, "rxd_l"): (0.831, 0.016, 0.089, 0.013),
    (100, "rxd_g"): (0.836, 0.014, 0.086, 0.007),
}
