from towpath.client.calls import Calls
from towpath.views import access


class AccessCalls(Calls):
    def whoami(self) -> access.Identity:
        return self._call("GET /me", access.Identity)

    def users(self) -> list[access.User]:
        return self._call("GET /users", list[access.User])

    def create_user(self, name: str, role: access.Role, password: str | None = None) -> access.User:
        return self._call("POST /users", access.User, body=access.NewUser(name=name, role=role, password=password))

    def set_role(self, name: str, role: access.Role) -> access.User:
        return self._call("PUT /users/{name}/role", access.User, name=name, body=access.RoleChange(role=role))

    def new_link(self, name: str) -> access.User:
        return self._call("POST /users/{name}/link", access.User, name=name)

    def delete_user(self, name: str) -> None:
        self._call("DELETE /users/{name}", object, name=name)

    def test_sign_on(self, name: str) -> access.SignOnTest:
        return self._call("POST /sign-on/{name}/test", access.SignOnTest, name=name)

    def release_name(self, name: str) -> None:
        self._call("DELETE /users/{name}/identity", object, name=name)

    def tokens(self) -> list[access.Token]:
        return self._call("GET /tokens", list[access.Token])

    def create_token(self, name: str, role: access.Role, expires: str | None = "90d", hook: str | None = None) -> str:
        body = access.NewToken(name=name, role=role, expires=expires, hook=hook)
        return self._call("POST /tokens", access.Token, body=body).token or ""

    def revoke_token(self, name: str) -> None:
        self._call("DELETE /tokens/{name}", object, name=name)

    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[access.AuditEntry]:
        filters = {"actor": actor, "action": action, "subject": subject, "before": before}
        return self._call("GET /audit", list[access.AuditEntry], **filters, limit=limit)

    def secrets(self) -> list[access.SecretInfo]:
        return self._call("GET /secrets", list[access.SecretInfo])

    def set_secret(self, name: str, value: str) -> None:
        self._call("PUT /secrets/{name}", object, name=name, body=access.SecretValue(value=value))

    def delete_secret(self, name: str, *, force: bool = False) -> None:
        self._call("DELETE /secrets/{name}", object, name=name, force=force)
