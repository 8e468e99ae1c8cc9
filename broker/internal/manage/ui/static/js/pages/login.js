import { brand } from "../components/blocks.js";
import { form, input } from "../components/form.js";
import { h } from "../dom.js";
import { logIn } from "../session.js";

/** @param {() => void} onLogIn */
export function loginForm(onLogIn) {
  const fields = [
    h("h1", {}, "Log in to your broker"),
    input("Username", "username", { required: true, autocomplete: "username" }),
    input("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
  ];
  const submit = h("button.button.primary", { type: "submit" }, "Log in");
  return h("main.login", { key: "login" },
    brand(),
    h("div.card", {}, form(fields, submit, (values) => logIn(values.username, values.password).then(onLogIn))),
    h("p", {}, "The first account is ", h("code", {}, "RABBIT_USER"), " with ", h("code", {}, "RABBIT_PASSWORD"), ". Unless set, both are guest."),
  );
}
