"""The reference operators, their goldens, and the audit of torch."""
