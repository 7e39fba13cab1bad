"""The relying party's side of OpenID Connect."""
