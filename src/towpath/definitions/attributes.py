"""The runtime attributes that `${…}` can look up, each with what it means."""

from pydantic import Field

from towpath.definitions.fields import Model


class Attribute(Model):
    name: str = Field(description="What stands between `${` and `}`.")
    description: str
    static: bool = Field(description="It is known before the workflow runs, so looking it up waits for no step.")


WORKFLOW = {
    "name": "The workflow's name.",
    "version": "The version that runs. 0 for a file or a draft.",
}
RUN = {
    "id": "The run's id. Under `collect`, each file has a run of its own.",
    "workflow": "The name under which the run is listed.",
    "version": "The version that runs. It has no value for a file or a draft.",
    "trigger": "What started the run.",
    "started_by": "Who started the run.",
    "created_at": "When the run was asked for, in ISO 8601.",
    "scheduled_at": "The tick that the run is for, or else when it was asked for.",
    "date": "The day of `scheduled_at`, in the trigger's time zone.",
    "date_digits": "`date` as yyyyMMdd.",
    "time_digits": "`created_at` as yyyyMMddHHmmss, for file names and headers.",
    "error": "The first failure so far, for steps that handle it.",
}
BATCH = {
    "name": "The name of the collected file.",
    "stem": "That name without its extension.",
    "extension": "That name's extension, without the dot.",
    "path": "Where the file was collected.",
    "size": "Its size in bytes.",
    "modified_at": "When it was last changed, in UTC.",
    "digest": "The SHA-256 of its content.",
    "sequence": "Its number in the queue. These have no gaps.",
    "number": "The sender's number in its name, which `numbered` finds.",
    "kind": "`file`; `replay` for what the error store sends; `flush` when sessions close without a file.",
}
STEP_STATIC = {
    "id": "The step's id.",
    "service": "The name of the service that it uses.",
}
STEP_DYNAMIC = {
    "status": "How the step ended.",
    "rows_in": "The rows that it got.",
    "rows_out": "The rows that it gave.",
    "rejected": "The rows that it put in the error store.",
    "filtered": "The rows that it dropped as it was told to.",
    "seconds": "The time that it worked.",
}
ALERT = {
    "event": "What happened, such as `batch.gap`.",
    "text": "Towpath's own words for it.",
}
