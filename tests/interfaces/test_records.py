"""`decode` and `encode` on files of other systems."""

from site_under_test import READ, completed

INTERFACES = ["ftp", "sftp", "s3"]
FORMAT = {
    "layout": "fixed",
    "line_end": "none",
    "records": {"call": {"fields": [{"name": "caller", "width": 9}]}},
    "trailer": {"fields": [{"holds": "crc32", "width": 8}, {"value": "T", "width": 1}]},
}


def test_records_go_there_and_back_compressed(site, project):
    site.settings["path"] += ".dat.gz"
    project.write("in.csv", "caller\n+32\n007\n")
    write = {"uses": "write", "with": {"resource": "it"}}
    encode, decode = ({"uses": name, "with": {"format": FORMAT}} for name in ("encode", "decode"))
    completed(site.run([{"uses": "read", "with": {"path": "in.csv"}}, encode, write]))
    completed(site.run([READ, decode, {"uses": "write", "with": {"path": "out.csv"}}]))
    assert project.read("out.csv") == "caller\n+32\n007\n"
