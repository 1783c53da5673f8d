"""What `index64 audit` hands to pytest."""

from index64.suites.audit import RECORDS

OPERATORS = [record.operator() for record in RECORDS]
