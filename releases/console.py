"""What the dataset commands say."""

from typing import Any

from jobs.counts import counted
from releases.core.datasheet import SIMULATED


def describe(result: dict[str, Any]) -> str:
    lines = [
        *result["reading"],
        "{dataset}: {reviews:,} reviews by {users:,} users on {items:,} items, {positive:,} "
        "positive.\nChecksum {checksum}".format(**result),
    ]
    if untestable := result.get("untestable"):
        lines.append(f"Positives with too little history to be tested: {untestable:,}.")
    if others := result["other_users"]:
        lines.append(f"For pre-training, it adds {counted(others, 'other user')}.")
    if result["simulated"]:
        lines.append(SIMULATED)
    lines += result["notes"]
    if result.get("out"):
        lines.append(f"Its files are in {result['out']}")
    return "\n".join(lines)
