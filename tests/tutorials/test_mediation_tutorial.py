import zlib
from decimal import Decimal


def billed(folder, sequence):
    """The records of one batch, once its trailers are verified."""
    records = []
    for path in folder.glob(f"drive/s7_{sequence:06}_*.dat"):
        _, *lines, trailer = path.read_text().splitlines(keepends=True)
        assert trailer == f"T,{len(lines)},{zlib.crc32(''.join(lines).encode()):08X}\n"
        records += [line.strip().split(",")[1:] for line in lines]
    return sorted(records)


def priced(folder, number):
    return [
        [line[1:13], line[13:28].strip(), line[28:43].strip(), f"{int(line[43:49]) * Decimal('0.0125')}"]
        for line in (folder / f"files/s7/done/{number:05}.dat").read_text().splitlines()[:-1]
    ]


def test_each_call_is_billed_once_through_a_crash_a_wrong_rule_and_an_outage(tutorial, tmp_path):
    tutorial("mediation")
    folder = tmp_path / "mediation"
    first, second, third, fourth = (priced(folder, number) for number in range(1, 5))
    batches = [first[12:], second[12:], first[:12], third, fourth[12:], []]
    assert [billed(folder, sequence) for sequence in range(1, 7)] == batches
    assert (folder / "drive/live.csv").read_text().count("007,gold") == 2
