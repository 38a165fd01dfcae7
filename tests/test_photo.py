import io
import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from sceneparse import InputError
from sceneparse.photo import read_photo
from sceneparse.photo.reading import portable

ROWS, COLUMNS = np.mgrid[:48, :64]
PICTURE = np.dstack([ROWS * 5, COLUMNS * 4, 255 - ROWS * 2 - COLUMNS * 2]).astype(np.uint8)
# What a camera stores for each orientation tag, so that a viewer shows PICTURE.
STORED = {
    1: PICTURE,
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1),
    6: np.rot90(PICTURE),
    7: PICTURE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PICTURE, -1),
}


def encoded(image, format, **options):
    data = io.BytesIO()
    if format == "HEIF":  # the library's own reader has no encoder
        pillow_heif.from_pillow(image).save(data, **options)
    else:
        image.save(data, format, **options)
    return data.getvalue()


def assert_shows(source, expected=PICTURE, within=3):
    photo = read_photo(source)
    assert photo.size == expected.shape[1::-1]
    assert np.abs(photo.pixels().astype(int) - expected).mean() < within


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(Image.fromarray(STORED[orientation].copy()), format, exif=exif.tobytes())
    assert_shows(data)
    assert_shows(Image.open(io.BytesIO(data)))
    assert_shows(portable(Image.open(io.BytesIO(data))))
    assert np.array_equal(pickle.loads(pickle.dumps(read_photo(data))).pixels(), read_photo(data).pixels())


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("P", "GIF"), ("RGBA", "PNG"), ("RGB", "BMP")])
def test_colour_modes(mode, format):
    assert_shows(encoded(Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE), format), within=5)


@pytest.mark.parametrize("format", ["PNG", "PPM", "TIFF"])
def test_sixteen_bit_grey_is_not_clipped(format):
    grey = PICTURE[..., :1]
    assert_shows(encoded(Image.fromarray(grey[..., 0].astype(np.uint16) * 257), format), grey.repeat(3, -1), 0.01)


def test_transparency_shows_white():
    assert_shows(encoded(Image.new("RGBA", (64, 48), (9, 9, 9, 0)), "PNG"), np.full_like(PICTURE, 255), 0.01)


@pytest.mark.parametrize(
    "array", [PICTURE, PICTURE * np.uint16(257), PICTURE / 255, PICTURE * 1.0, PICTURE.astype(int)]
)
def test_arrays_of_any_number_type(array):
    assert_shows(array, within=0.01)


def test_paths_files_and_bytes_whatever_the_name(tmp_path):
    path = tmp_path / 'l\'été "à" 1.txt'
    path.write_bytes(encoded(Image.fromarray(PICTURE), "PNG"))
    with path.open("rb") as file:
        for source in (path, str(path), file, path.read_bytes()):
            assert_shows(source, within=0.01)


def test_the_callers_array_is_copied():
    photo = read_photo(array := PICTURE.copy())
    array[:] = 0
    assert np.array_equal(photo.pixels(), PICTURE)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not an image"),
        (encoded(Image.fromarray(PICTURE), "JPEG")[:-150], "truncated"),
        (encoded(Image.new("RGB", (1, 1)), "PNG"), "1x1"),
        (png_header(20000, 20000), "more than 250,000,000 pixels"),
        (None, "No such file"),
    ],
    ids=["empty", "text", "truncated", "tiny", "huge", "missing"],
)
def test_bad_files_get_one_line_with_name_and_cause(tmp_path, content, cause):
    path = tmp_path / "bad.jpg"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"^.*bad\.jpg: .*{cause}.*$"):
        read_photo(path)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(PICTURE.T, "shape"), (PICTURE * np.nan, "NaN"), (PICTURE / 50 - 2.5, "values run"), (42, "expected a path")],
)
def test_bad_arrays(value, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(value)


def test_a_panorama_is_refused_by_name_but_a_wide_photo_is_not(room):
    latitude, longitude = np.mgrid[0 : np.pi : 200j, 0 : 2 * np.pi : 400j]
    sphere = 0.5 + 0.25 * np.sin(latitude) * np.sin(7 * longitude) + 0.2 * np.cos(latitude)
    with pytest.raises(InputError, match="360-degree panorama"):
        read_photo(sphere)
    assert read_photo(room.image[:240]).size == (480, 240)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "HEIF"])
def test_pillows_pixel_limit_is_neither_obeyed_nor_changed(format, monkeypatch, recwarn):
    data = encoded(Image.fromarray(PICTURE), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert_shows(data)
    assert_shows(data + b"\xff\xda a motion photo's video")
    assert_shows(data.removesuffix(b"\xff\xd9"))
    assert Image.MAX_IMAGE_PIXELS == 1000 and not recwarn


def test_a_format_that_keeps_pillows_limit_says_so(monkeypatch):
    data = encoded(Image.fromarray(PICTURE), "TIFF", compression="tiff_lzw")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="Pillow's own limit"):
        read_photo(data)


def test_importing_replaces_nothing_of_pillows_and_keeps_a_chosen_heic_reader():
    code = """
import pillow_heif; from PIL import Image
pillow_heif.register_heif_opener()
before, reader = dict(vars(Image)), Image.OPEN["HEIF"]
import sceneparse.photo
assert all(vars(Image)[name] is value for name, value in before.items() if callable(value))
assert Image.OPEN["HEIF"] is reader"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("error")
def test_two_hundred_megapixels_with_trailing_data():
    data = encoded(Image.new("L", (16320, 12240), 90), "JPEG") + b"\xff\xda a motion photo's video"
    photo = read_photo(data)
    assert photo.size == (16320, 12240) and (photo.working == 90).all()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(room, progressive):
    data = encoded(Image.fromarray(room.image), "JPEG", progressive=progressive)
    for cut in (1, 2):
        assert np.array_equal(read_photo(data[:-cut]).pixels(), read_photo(data).pixels())
    for cut in (40, 700, len(data) // 2):
        with pytest.raises(InputError, match="truncated"):
            read_photo(data[:-cut])


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("junk", [b"junk", b"Exif\0\0no tags here", b"Exif\0\0II*\0\xff\xff\xff\x7f"])
def test_junk_exif_is_ignored(format, junk):
    data = encoded(Image.fromarray(PICTURE), format, exif=junk)
    assert_shows(data)
    assert_shows(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("format", ["JPEG", "MPO", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_pickle_holds_the_pixels_and_no_metadata(format):
    exif, image = Image.Exif(), Image.fromarray(PICTURE)
    exif[ExifTags.Base.Artist] = exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    extras = {
        "JPEG": {"comment": "SECRET", "xmp": b"SECRET", "progressive": True, "restart_marker_blocks": 2},
        "MPO": {"save_all": True, "append_images": [image]},
    }
    data = encoded(image, format, exif=exif.tobytes(), **extras.get(format, {}))
    photo = read_photo(data + b"SECRET" * (format in extras))
    assert b"SECRET" in data and b"SECRET" not in (pickled := pickle.dumps(photo))
    assert np.array_equal(pickle.loads(pickled).pixels(), photo.pixels())
