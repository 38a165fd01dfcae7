"""The library's advice, in the command line's words."""

import re

_WORD = r"(?<![\w/\\.-])`?{}`?(?![\w/\\-]|\.\w)"  # and no part of a file's name
_FLAGS = (
    (r"`?Settings\(check_inputs=False\)`?( or --no-input-checks)?", "--no-input-checks"),
    (r"read_depth or --depth-scale", "--depth-scale"),
    (r"Give `up`, such as \(0, -1, 0\)", "Give --up, such as --up 0 -1 0"),
    (r"\(0, -1, 0\)", "--up 0 -1 0"),
    (r'\bcamera="([^"]*)"', r"--calibration-camera \1"),
    (r'\b(evidence|detail)="(\w+)"', r"--\1 \2"),
    (r"`(up|fov|intrinsics|distortion|depth)`", r"--\1"),
    (r"\bfov or intrinsics\b", "--fov or --intrinsics"),
    (r"(?<![\w-])(up|fov)(?= must be | is in )", r"--\1"),
    (r"`metric_poses=False`", "--unknown-unit"),
    (_WORD.format("same_lens"), "--same-lens"),
    (_WORD.format("(camera|ceiling)_height"), r"--\1-height"),
    (_WORD.format(r"(sceneparse\.)?parse_room"), "`sceneparse room`"),
    (r"; give a known length", "; parse it without that height"),
)


def with_flags(message: str) -> str:
    """A doubt or an error that names options, such as `--up 0 -1 0`, in place of `parse`'s arguments."""
    for argument, flag in _FLAGS:
        message = re.sub(argument, flag, message)
    return message
