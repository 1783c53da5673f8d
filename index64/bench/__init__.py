"""Times an operator in each index width, beside a yardstick and a plain copy."""
