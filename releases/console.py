"""What the dataset commands say."""

from typing import Any

from releases.core.datasheet import SIMULATED


def describe(result: dict[str, Any]) -> str:
    lines = [
        *result["reading"],
        "{dataset}: {reviews:,} reviews by {users:,} users on {items:,} items, {positive:,} "
        "positive.\nChecksum {checksum}".format(**result),
    ]
    if result["simulated"]:
        lines.append(SIMULATED)
    lines += result["notes"]
    if result.get("out"):
        lines.append(f"Its files are in {result['out']}")
    return "\n".join(lines)
