"""The installed torch's own operators, checked at the same boundaries as any kernel."""

from index64.suites.audit import lookups, movement, pads, pools, positions, resizes

RECORDS = [
    record
    for module in (pads, resizes, pools, movement, lookups, positions)
    for record in module.RECORDS
]
