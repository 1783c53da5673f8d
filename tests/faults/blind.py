"""The reference operators with their goldens taken away, for `index64 mutate` and for pytest."""

from dataclasses import replace

from index64.describe.modules import REFERENCES

BLIND = [
    replace(each, golden=None)
    for each in REFERENCES.operators()
    if not (each.name.startswith("cub_") or each.name.endswith("_plain"))
]
