"""A script that decodes FOLDER/0.dcm, 1.dcm, ... with GDCM. See `pixels._decode`."""

import os
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def main(folder: Path, count: int) -> None:
    for number in range(count):
        os.write(2, b"\0")  # tells the caller which image the decoder's next words are about
        image = sitk.ReadImage(str(folder / f"{number}.dcm"), imageIO="GDCMImageIO")
        np.save(folder / f"{number}.npy", sitk.GetArrayViewFromImage(image)[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
