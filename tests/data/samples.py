"""Small generated files in every format that the readers take."""

import zipfile
import zlib

import nibabel
import nrrd
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from nas_engine.data.importing.dataset import read_dataset
from nas_engine.data.manifest import READER_VERSION
from nas_engine.data.options import ImportOptions, Preprocessing
from nas_engine.data.preparing.store import Store, prepare
from nas_engine.data.readers.reading import ScanFiles, open_scan
from nas_engine.data.readers.regions import Marks
from nas_engine.data.readers.sources import Folder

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
    preprocessing = Preprocessing(**{"image_size": 8, "whole_scans": False, **choices})
    prepare(source, manifest or imported(source), preprocessing, out)
    return Store(out)


def stored_for(store, manifest, file):
    index, case = next((i, case) for i, case in enumerate(manifest.cases) if case.file == file)
    split = store.split(case.split)
    return split.images[split.cases == index]


def mentions(manifest, *words):
    return any(all(word in problem for word in words) for problem in manifest.problems)


def nrrd_file(path, volume, spacing=(3.0, 2.0, 2.0), **fields):
    """Save slices × rows × columns so that they lie where `series` would put them."""
    header = {
        "space": "left-posterior-superior",
        "space directions": np.diag(spacing[::-1]),
        "space origin": np.zeros(3),
    }
    header |= {name.replace("__", " "): value for name, value in fields.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    nrrd.write(str(path), volume.T, {k: v for k, v in header.items() if v is not None})
    return path


def metaimage(path, volume, **fields):
    """Like `nrrd_file`. A .mhd header gets a data file beside it."""
    kinds = {"u1": "UCHAR", "i2": "SHORT", "u2": "USHORT", "f4": "FLOAT"}
    shape = volume.shape[:-1] if "ElementNumberOfChannels" in fields else volume.shape
    data = zlib.compress(volume.tobytes()) if fields.get("CompressedData") else volume.tobytes()
    is_detached = path.suffix == ".mhd"
    written = fields.pop("ElementDataFile", f"{path.stem}.raw" if is_detached else "LOCAL")
    header = {
        "ObjectType": "Image",
        "NDims": len(shape),
        "DimSize": " ".join(map(str, shape[::-1])),
        "ElementSpacing": " ".join("2231"[: len(shape)]),
        "ElementType": f"MET_{kinds[volume.dtype.str[1:]]}",
        **fields,
        "ElementDataFile": written,
    }
    text = "".join(f"{k} = {v}\n" for k, v in header.items() if v is not None).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if is_detached else text + data)
    if is_detached:
        path.with_suffix(".raw").write_bytes(data)
    return path


def box_contours(slices, rows, columns, spacing=(3.0, 2.0, 2.0)):
    """Outlines around those voxels of a `series`. Each range ends before its second number."""
    (top, bottom), (left, right) = ((np.array(span) - 0.5) for span in (rows, columns))
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return [
        [(x * spacing[2], y * spacing[1], z * spacing[0]) for x, y in corners]
        for z in range(*slices)
    ]


def rtstruct(path, structures, of=None, kinds=None, space="1.2.3"):
    """`structures` gives each name its contours, and `of` is the folder of their `series`."""
    rois = list(enumerate(structures.items(), 1))
    drawn_on = [item(SeriesInstanceUID=uid.generate_uid(entropy_srcs=[str(of)]))] if of else []

    def contour(points):
        return item(
            ContourGeometricType="CLOSED_PLANAR" if len(points) > 2 else "POINT",
            NumberOfContourPoints=len(points),
            ContourData=np.round(points, 3).ravel().tolist(),
        )

    header = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[
            item(
                FrameOfReferenceUID=space,
                RTReferencedStudySequence=[item(RTReferencedSeriesSequence=drawn_on)],
            )
        ],
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, (name, _) in rois],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=[contour(each) for each in contours])
            for n, (_, contours) in rois
        ],
        RTROIObservationsSequence=[
            item(ReferencedROINumber=n, RTROIInterpretedType=(kinds or {}).get(name, ""))
            for n, (name, _) in rois
        ],
    )
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def region(scan, *masks, structure=None):
    """What the mask files mark on the scan."""
    files = [(ScanFiles(Folder(mask.parent), [mask.name]), mask.name) for mask in masks]
    marks = Marks(files, None, READER_VERSION)
    return marks.region(read(scan), marks.structures(structure))
