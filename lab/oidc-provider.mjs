// A real OpenID Connect provider on loopback. Its sign-in form takes any password.
//
// Usage: node oidc-provider.mjs FOLDER REDIRECT_URI, where `lab tool oidc` has printed the folder.
// The login `ann+science+gpu` is the user ann@lab.test, in two groups. The address of `unverified` is not verified.
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [folder, redirect] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${folder}/`).resolve("oidc-provider"));
const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "landfall", client_secret: "lab-secret", redirect_uris: [redirect] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount(_, sub) {
      const [name, ...groups] = sub.split("+");
      return { accountId: sub, claims: () => ({ sub, email: `${name}@lab.test`, email_verified: name !== "unverified", groups }) };
    },
  });
  server.on("request", provider.callback());
  console.log(`listening on ${issuer}`);
});
