"""What nvcc reads and clang does not: a launch that an editor has spaced as `<< <a, b >> >`."""

import re

_SPACED_LAUNCH = re.compile(r"(?<!operator)(?<!operator )<\s*<\s*<([^;]*?)>\s*>\s*>(?=\s*\\?\s*\()")


def with_plain_launches(text: str) -> str:
    """Returns the text with each launch's brackets closed up. Nothing else moves."""

    def closed_up(launch: re.Match[str]) -> str:
        opening, closing = (
            text[launch.start() : launch.start(1)],
            text[launch.end(1) : launch.end()],
        )
        return f"<<<{opening.replace('<', '')}{launch[1]}{closing.replace('>', '')}>>>"

    return _SPACED_LAUNCH.sub(closed_up, text)
