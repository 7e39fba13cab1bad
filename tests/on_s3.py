"""`pytest -p on_s3` gives every home of any test its spool in MinIO. Those that look into the spool's folder fail."""

import pytest
from s3_spool import shared_minio
from support import Project

from towpath.spool import SpoolPlace


@pytest.fixture(scope="session", autouse=True)
def _spools_in_s3():
    start, minio = Project.start, shared_minio()

    def start_there(project, *arguments, env=None, **options):
        home = (env or {}).get("TOWPATH_HOME", project.folder / ".towpath")
        return start(project, *arguments, env=minio.variables(home) | (env or {}), **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Project, "start", start_there)
        patch.setattr(SpoolPlace, "from_environment", lambda home, location=None: minio.place(home))
        yield
