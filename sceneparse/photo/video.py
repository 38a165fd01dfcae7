"""Recognizes a video by its first bytes."""

_STILL_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi", b"crx", b"jxl")  # stills in MP4's kind of box


def is_video(prefix: bytes) -> bool:
    """Whether a file that starts so is MP4, QuickTime, Matroska, WebM or AVI."""
    if prefix[4:8] == b"ftyp":
        return not prefix[8:].startswith(_STILL_BRANDS)
    boxed = prefix[4:8] in (b"moov", b"mdat", b"wide")
    return boxed or prefix.startswith(b"\x1a\x45\xdf\xa3") or (prefix[:4], prefix[8:12]) == (b"RIFF", b"AVI ")
