"""Robust Explanation Supervision for False Positive Reduction in Pulmonary Nodule Detection."""
