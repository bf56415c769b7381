// The page that asks for a token.

import { brand } from "./header.js";
import { session } from "./session.js";
import { form, labelled, submitButton } from "./ui/controls.js";
import { h } from "./ui/dom.js";
import { failure } from "./ui/states.js";

export function signInPage(refused, restart) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const signIn = () => {
    session.token = token.value.trim();
    restart();
  };
  document.title = "Sign in · sqlward";
  queueMicrotask(() => token.focus());
  return h(
    "main",
    { class: "centred" },
    form(
      { class: "card padded stack sign-in" },
      signIn,
      brand(),
      h("h1", {}, "Sign in"),
      refused && failure({ message: refused.message }),
      labelled("Token", token, "A caller's token from sqlward.yaml, or a JWT from your identity provider."),
      submitButton("Sign in"),
    ),
  );
}
