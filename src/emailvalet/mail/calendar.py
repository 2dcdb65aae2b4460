"""What a calendar invitation says, in three lines."""

import re
from datetime import datetime

_HEADINGS = {"REQUEST": "Invitation", "CANCEL": "Cancelled", "REPLY": "Reply to"}
_FIELD = re.compile(r'^(METHOD|SUMMARY|DTSTART|LOCATION)((?:;(?:"[^"\n]*"|[^:"\n])*+)?):(.*)', re.M)
_ZONE = re.compile(r'TZID="?([^";]+)')


def to_text(calendar: str) -> str:
    # Time zone definitions come before the event, and have a DTSTART of their own.
    head, _, event = re.sub(r"\n[ \t]", "", calendar).partition("BEGIN:VEVENT")
    method = next((value for name, _, value in _FIELD.findall(head) if name == "METHOD"), "")
    fields = {name: (options, value) for name, options, value in reversed(_FIELD.findall(event))}
    lines = [f"{_HEADINGS.get(method.strip(), 'Event')}: {fields.get('SUMMARY', ('', ''))[1]}"]
    if "DTSTART" in fields:
        lines.append(f"When: {_when(*fields['DTSTART'])}")
    if place := fields.get("LOCATION", ("", ""))[1]:
        lines.append(f"Where: {place}")
    return re.sub(r"\\(.)", lambda escape: escape[1].lower().replace("n", " "), "\n".join(lines))


def _when(options: str, value: str) -> str:
    try:
        start = datetime.fromisoformat(value.strip())
    except ValueError:
        return value
    zone = _ZONE.search(options)
    clock = f" {start:%H:%M} {zone[1] if zone else start.tzname() or ''}" if "T" in value else ""
    return f"{start:%a %d %b %Y}{clock}".strip()
