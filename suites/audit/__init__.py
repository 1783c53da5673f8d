"""The installed torch's own operators, checked at the same boundaries as any kernel."""

from pathlib import Path

from index64.suites.audit import counts, lookups, movement, pads, pools, positions, resizes

RECORDS = [
    record
    for module in (pads, resizes, pools, movement, lookups, positions, counts)
    for record in module.RECORDS
]

# The lists of known failures that come with the package, by name.
KNOWN_FILES = {path.stem: path for path in Path(__file__).with_name("known").glob("*.toml")}
