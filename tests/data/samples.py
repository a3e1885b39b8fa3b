"""Small generated files in every format that the readers take."""

import zipfile

import nibabel
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from nas_engine.data.importing import read_dataset
from nas_engine.data.options import ImportOptions, Preprocessing
from nas_engine.data.reading import open_scan
from nas_engine.data.store import Store, prepare

PATIENT_NAME, PATIENT_ID, BIRTH_DATE = "Doe^Jane", "MRN-48151623", "19570314"


def noise(seed, shape=(12, 16, 3), top=256, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, top, shape).astype(dtype)


def smooth(seed, size=(160, 120)):
    return np.asarray(Image.fromarray(noise(seed, (15, 20, 3))).resize(size))


def picture(path, pixels, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **settings)
    return path


def block(shape, *region, value=255):
    mask = np.zeros(shape, np.uint8)
    mask[region] = value
    return mask


def class_folders(root, count=6, classes=("benign", "malignant"), seed=0):
    for number, name in enumerate(classes):
        for index in range(count):
            picture(root / name / f"{name}{index}.png", noise([seed, number, index]))
    return root


def numbered_pictures(root, count=12):
    for index in range(1, count + 1):
        picture(root / "images" / f"{index:03}.png", noise(index))
    return root


def sheet(path, *rows):
    path.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
    return path


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


def nifti(path, volume, spacing=(3.0, 2.0, 2.0), kind=nibabel.Nifti1Image, origin=(0, 0, 0)):
    """Save slices × rows × columns so that they lie where `series` would put them."""
    affine = np.diag([-spacing[2], -spacing[1], spacing[0], 1])
    affine[:3, 3] = origin
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(kind(volume.T, affine), path)
    return path


def item(**tags):
    entry = Dataset()
    entry.update({keyword: value for keyword, value in tags.items() if value is not None})
    return entry


def dicom(path, pixels, photometric="MONOCHROME2", bits=None, private=(), compress=False, **tags):
    identity = {
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "PatientBirthDate": BIRTH_DATE,
    }
    header = item(**{"SOPClassUID": uid.SecondaryCaptureImageStorage, **identity, **tags})
    header.file_meta = FileMetaDataset()
    header.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    for element in private:
        header.add_new(*element)
    if compress:
        header.compress(uid.RLELossless, encoding_plugin="pydicom")
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def series(folder, volume, spacing=(3.0, 2.0, 2.0), each=lambda index: {}, **tags):
    """Names and instance numbers run against the true order, and files have no extension."""
    shared = {
        "Modality": "MR",
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[str(folder)]),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": list(spacing[1:]),
    }
    for index, plane in enumerate(volume):
        number = len(volume) - index
        place = {"ImagePositionPatient": [0, 0, index * spacing[0]], "InstanceNumber": number}
        dicom(folder / f"IM{number:03}", plane, **{**shared, **place, **tags, **each(index)})
    return folder


def pet_tags(drug=None, **changes):
    """70 kg, and 280 MBq one half-life before the scan: 2,000 Bq/ml is an SUV of 1."""
    injection = {
        "RadionuclideTotalDose": 280e6,
        "RadionuclideHalfLife": 3600,
        "RadiopharmaceuticalStartTime": "100000",
    }
    return {
        "Modality": "PT",
        "Units": "BQML",
        "DecayCorrection": "START",
        "PatientWeight": 70,
        "SeriesDate": "20250101",
        "SeriesTime": "110000",
        "AcquisitionTime": "110000",
        "RadiopharmaceuticalInformationSequence": [item(**{**injection, **(drug or {})})],
        **changes,
    }


def read(path, **settings):
    with open_scan(path) as files:
        return files.read(**settings)


def imported(source, **options):
    return read_dataset(source, ImportOptions(**options))


def prepared(source, out, manifest=None, **choices):
    prepare(
        source, manifest or imported(source), Preprocessing(**{"image_size": 8, **choices}), out
    )
    return Store(out)


def stored_for(store, manifest, file):
    index, case = next((i, case) for i, case in enumerate(manifest.cases) if case.file == file)
    split = store.split(case.split)
    return split.images[split.cases == index]


def mentions(manifest, *words):
    return any(all(word in problem for word in words) for problem in manifest.problems)
