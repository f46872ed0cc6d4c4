"""Why files under an input give no T1 map."""

from enum import StrEnum


class Reason(StrEnum):
    """Each value is what users read."""

    ARCHIVE = "an archive, which must be unpacked first"
    BROKEN_LINK = "a link that leads nowhere, or in a loop"
    UNREADABLE = "a folder that cannot be read; check its permissions"
    OTHER_FORMAT = "PAR/REC or Analyze images; export DICOM, or convert them to NIfTI"
    SECONDARY_CAPTURE = "secondary capture, a picture of an image; export the original MR images"
    NO_SIDECAR = "it has no sidecar"

    NOT_AN_IMAGE = "not DICOM, NIfTI, NRRD or MetaImage"
    NOT_MR = "DICOM, but not a greyscale MR image"
    RESULT = "an earlier result; give its folder to read it"
    DUPLICATE = "duplicates"
    DAMAGED_COPY = "a damaged copy of a file that is here intact"
    UNUSABLE_CLUTTER = "no T1 source images, and without a usable geometry or pixel data"

    MAP = "a map that the scanner or another program made"
    LONE_PHASE = "phase or fit-parameter images that match no magnitude frames"
    LONE_IMAGINARY = "imaginary images that match no real frames"
    SINGLE_FRAME = "only one frame per slice, where a T1 series has several inversion times"
    MOCO_COPY = "the scanner's motion-corrected copy of a series that is here too"
    CINE = "a cine or another series with no preparation pulse"
    SCOUT = "a scout"
    OTHER_SEQUENCE = "another kind of scan, such as diffusion or spin labelling"
    NO_TIMES = "it has no inversion times"
    OTHER_TIMES = "its times are not those of T1 mapping"
    NOT_SELECTED = "not selected"

    @property
    def may_hide_scans(self) -> bool:
        """Whether a patient's T1 series could be among the files, so that they are no clutter."""
        return self in {
            Reason.ARCHIVE,
            Reason.BROKEN_LINK,
            Reason.UNREADABLE,
            Reason.OTHER_FORMAT,
            Reason.SECONDARY_CAPTURE,
            Reason.NO_SIDECAR,
        }
