"""onnxruntime sessions, with its telemetry off."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array
from sceneparse.core.threads import thread_count

# Official builds report usage over the network, starting as they load, unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession


def start_session(
    model: bytes, threads: int, provider: str, constants: Mapping[str, Array] | None = None
) -> Session:
    """`constants` fill the model's external initializers, and must outlive the session."""
    onnxruntime.disable_telemetry_events()  # in case the program loaded onnxruntime before us
    if provider not in (available := onnxruntime.get_available_providers()):
        raise ModelError(f"onnxruntime has no {provider} here, only {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(threads)
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next stages need the cores
    if constants:
        options.add_external_initializers(
            list(constants), [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in constants.values()]
        )
    session = Session(model, options, providers=[provider])
    if provider not in session.get_providers():  # onnxruntime falls back to the CPU, and only logs it
        raise ModelError(
            f"onnxruntime could not start {provider}; check its drivers and libraries, or use the CPU"
        )
    session.disable_fallback()
    return session
