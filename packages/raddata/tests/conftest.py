import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid


@pytest.fixture
def make_dicom():
    def make(pixels, photometric="MONOCHROME2", bits=None, **elements):
        dataset = pydicom.Dataset()
        dataset.file_meta = pydicom.FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPClassUID, dataset.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
        dataset.set_pixel_data(np.asarray(pixels), photometric, bits or 8 * pixels.itemsize)
        dataset.update(elements)
        return dataset

    return make
