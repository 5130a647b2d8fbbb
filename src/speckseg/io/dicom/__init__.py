"""DICOM, through pydicom and highdicom."""

import logging
import warnings

# Both libraries quote the header values that they dislike, which may be a patient's name or identifiers.
warnings.filterwarnings("ignore", module=r"(py|high)dicom(\.|$)")
warnings.filterwarnings("ignore", message="The DICOM readers are highly experimental")  # Only CSA parsing is used.
for _library in ("pydicom", "highdicom"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())
