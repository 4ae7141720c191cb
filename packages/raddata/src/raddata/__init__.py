"""Radiology files to a table of cases and to tensors, with patient-level splits and phantoms."""
