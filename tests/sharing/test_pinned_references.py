def test_a_reference_changes_a_release_only_when_the_pin_is_moved(space):
    hospital, file = space.hospital, ".towpath/refs.properties"
    space.offer("referring", [{"uses": "select", "with": {"columns": ["${refs.column}"]}}])
    space.agree("referring")
    assert space.consume("referring").status == "failed"
    hospital.write(file, "column = id")
    hospital.client.move_pin(hospital.client.pin("referring"))
    hospital.write(file, "column = email")
    hospital.client.put(hospital.client.get("offering", "referring") | {"description": "Edited"})
    assert space.text(space.consume("referring")) == "id\n007\n008\n"

    shown = hospital.client.pin("referring")
    assert "-id\n+email\n" in shown.diff
    hospital.client.move_pin(shown)
    assert space.text(space.consume("referring")).startswith("email\n")
    assert [each.refs for each in hospital.ended("referring", 3)[1:]] == [{"column": "id"}, {"column": "email"}]
