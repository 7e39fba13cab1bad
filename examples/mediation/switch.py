"""Plays a switch: python switch.py NAME FILES [RECORDS]. Twelve calls in each file last implausibly long."""

import random
import sys
from pathlib import Path


def calls(number: int, records: int) -> str:
    draw, lines = random.Random(number), []
    for record in range(records):
        called = f"{draw.choice(['0044', '02', '09'])}{draw.randrange(10**7):07}"
        seconds = draw.randrange(7200, 9000) if record < 12 else draw.randrange(1, 600)
        lines.append(f"C{number:05}{record:07}+32{draw.randrange(10**9):09}   {called:15}{seconds:06}000125\n")
    return "".join(lines) + f"T{records:09}\n"


if __name__ == "__main__":
    folder = Path(__file__).with_name("files") / sys.argv[1]
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    sent = len(list(folder.glob("*/*.dat")))
    for number in range(sent + 1, sent + 1 + int(sys.argv[2])):
        (folder / "inbox" / f"{number:05}.dat").write_text(calls(number, int(sys.argv[3]) if sys.argv[3:] else 1000))
