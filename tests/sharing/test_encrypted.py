import pytest
from dataspaces import PEOPLE

from towpath.errors import Locked

PASSWORD = "correct horse battery"


def test_transfers_go_on_when_everything_is_encrypted(space):
    hospital, university = space.hospital.client, space.university.client
    space.offer("sealed", [{"uses": "drop", "with": {"columns": ["email"]}}], description="Hush")
    space.agree("sealed")
    before = space.text(space.consume("sealed"))
    encrypted = [(hospital, kind, "sealed") for kind in ("workflow", "offering", "contract")]
    encrypted += [(university, "contract", "sealed"), (university, "participant", "hospital")]
    try:
        for client, kind, name in encrypted:
            client.encrypt(kind, name, PASSWORD)
        operator, admin = space.university.as_role("operator"), space.hospital.as_role("admin")
        assert space.text(operator.consume("sealed", wait=True)) == before != PEOPLE
        assert "sealed" not in [each.name for each in admin.contracts()]
        assert "Hush" not in space.hospital.request("GET", "/catalogues", "admin").text
        with pytest.raises(Locked):
            admin.pin("sealed")

        space.hospital.write("sealed.csv", "id\n1\n")
        failed = operator.consume("sealed", wait=True)
        assert failed.status == "failed"
        assert "email" not in admin.transfer(failed.id).model_dump_json()
    finally:
        for client, kind, name in encrypted:
            client.decrypt(kind, name)
