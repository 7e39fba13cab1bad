// A real OpenID provider. It takes any password, and reads each account's claims from a file whenever it needs them.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [accounts, redirectUri, secret] = process.argv.slice(2);
const { default: Provider } = await import(
  createRequire(new URL("../../web/", import.meta.url)).resolve("oidc-provider")
);

const server = createServer().listen(0, "127.0.0.1", () => {
  // To a browser, localhost is another site than 127.0.0.1.
  const issuer = `http://localhost:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "towpath", client_secret: secret, redirect_uris: [redirectUri] }],
    claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(accounts))[sub] }) }),
  });
  // Its pages would fetch a font from the internet.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
