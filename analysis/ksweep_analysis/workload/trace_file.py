"""The events of a trace file, one by one. The profiler does not always write sound JSON."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from ..results.errors import InputError

HOW_TO_RECORD = (
    "record a step inside `with torch.profiler.profile(record_shapes=True) as p:`, "
    'then call p.export_chrome_trace("step.json")'
)
NOT_PYTORCH = "not a trace of PyTorch's profiler, but perhaps another's, which ksweep cannot read"
HEADER = "header"
CHUNK = 1 << 16
MAX_EVENT = 1 << 26
START = re.compile(r'"traceEvents"\s*:\s*\[|\A\s*\[')
SEPARATOR = re.compile(r"[\s,]*")
EVENT_END = re.compile(r'\}(?=\s*,\s*\{\s*"(?:ph|name|cat)"|\s*\]\s*(?:,\s*"\w+"\s*:|\}\s*\Z))')
UNREAD = re.compile(r"python_function|\w*user_annotation|\w*instant_event")  # categories
REPAIRS = {
    r'\\(?!"[^,])\\?': "/",  # a backslash of a path
    r":\s*(?:-?(?:inf|nan)\b|(?=[,}]))": ":null",  # a rate that is no number, or no value at all
    r'([:,\[{]\s*"|\\"|"(?=\s*[:,\]}]))|"': r"\1",  # a quote within a text
}


def refusal(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; {HOW_TO_RECORD}")


def events_of(path: Path, file: TextIO) -> Iterator[Any]:
    """First comes the text before them, as an event of the category HEADER."""
    decode, at, count = json.JSONDecoder().raw_decode, 0, 0
    header, text = _split_header(path, file)
    yield {"cat": HEADER, "name": header}
    while True:
        at = separator.end() if (separator := SEPARATOR.match(text, at)) else at
        try:
            event, at = decode(text, at)
        except (ValueError, RecursionError):
            if text.startswith("]", at):
                break
            if not (end := EVENT_END.search(text, at)):
                more = file.read(max(CHUNK, len(text) - at))
                if not more or len(text) - at > MAX_EVENT:
                    raise refusal(path, "cut short, or not JSON") from None
                text, at = text[at:] + more, 0
                continue
            event, at = _repaired(path, text[at : end.end()], count + 1), end.end()
        count += 1
        yield event
    if START.search(text[at:] + file.read(MAX_EVENT)):
        raise refusal(path, "holds several traces one after another; give each as a file")


def _split_header(path: Path, file: TextIO) -> tuple[str, str]:
    text = ""
    while not (start := START.search(text)):
        more = file.read(max(CHUNK, len(text)))
        if not more or len(text) > MAX_EVENT:
            is_whole = more or text.rstrip().endswith("}")
            raise refusal(path, NOT_PYTORCH if is_whole else "cut short, or not JSON")
        text += more
    return text[: start.start()], text[start.end() :]


def _repaired(path: Path, text: str, number: int) -> Any:
    """An event that cannot be read is passed over only if it says nothing of the work."""
    damaged = refusal(path, f"event {number:,} is damaged, so copy the file again")
    if "\0" in text:  # a hole, which may have been any number of events
        raise damaged
    for fault, repair in REPAIRS.items():
        text = re.sub(fault, repair, text)
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        categories = re.findall(r'"cat"\s*:\s*"(\w*)', text)
        if len(categories) == 1 and UNREAD.fullmatch(categories[0]):
            return {}
        raise damaged from None
