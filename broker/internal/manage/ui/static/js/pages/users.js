import { get, path, send } from "../api.js";
import { adminHeader } from "../components/admin.js";
import { button, card, nothing, tags } from "../components/blocks.js";
import { confirmAction, openDialog } from "../components/dialog.js";
import { input, row, select, vhostField } from "../components/form.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { session } from "../session.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Permission, User } from "../types.js" */

const NO_ROLE = "none (AMQP only)";
const ROLES = [NO_ROLE, "management", "policymaker", "monitoring", "administrator"];
const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };

/** @type {Column<User>[]} */
const userColumns = [
  { label: "Name", cell: (user) => h("span.name", {}, user.name) },
  { label: "Role", cell: (user) => (user.tags.length > 0 ? tags(...user.tags) : "AMQP only") },
  {
    label: "",
    kind: "end",
    cell: (user) => [
      button("Edit", () => openEditUser(user), { kind: "small" }),
      button("Delete", () => confirmDeleteUser(user), { kind: "small danger", disabled: user.name === session.user?.name }),
    ],
  },
];

/** @type {Column<Permission>[]} */
const permissionColumns = [
  { label: "User", cell: (p) => h("span.name", {}, p.user) },
  { label: "Virtual host", cell: (p) => p.vhost },
  { label: "Configure", kind: "code wide", cell: (p) => p.configure },
  { label: "Write", kind: "code wide", cell: (p) => p.write },
  { label: "Read", kind: "code wide", cell: (p) => p.read },
  {
    label: "",
    kind: "end",
    cell: (p) => [
      button("Edit", () => openGrant([p.user], p), { kind: "small" }),
      button("Revoke", () => confirmRevoke(p), { kind: "small danger" }),
    ],
  },
];

/** @returns {Page} */
export function usersPage() {
  return {
    title: "Users",
    async load() {
      /** @type {[User[], Permission[]]} */
      const [users, permissions] = await Promise.all([get("users", { columns: "name,tags" }), get("permissions")]);
      const names = users.map((user) => user.name);
      return () => [
        adminHeader("users", "A role opens this dashboard. Permissions open queues and exchanges.",
          button("Add user", () => openAddUser(names), { icon: "add", kind: "primary" }),
        ),
        card("Accounts", null, table(userColumns, users, (user) => user.name)),
        card("Permissions", button("Grant", () => openGrant(names), { icon: "add", kind: "small" }),
          permissions.length > 0 ? table(permissionColumns, permissions, (p) => [p.user, p.vhost]) : nothing("Nobody has any."),
        ),
      ];
    },
  };
}

/** @param {string} role */
const tagsOf = (role) => (role === NO_ROLE ? [] : role.split(", "));

/** @param {Pick<Permission, "configure" | "write" | "read">} current */
function patternFields({ configure, write, read }) {
  return [
    row(input("Configure", "configure", { value: configure }), input("Write", "write", { value: write }), input("Read", "read", { value: read })),
    h("small", {}, "Regular expressions over queue and exchange names: .* allows all, and an empty one none."),
  ];
}

/** @param {Record<string, string>} values */
function grant({ vhost, user, configure, write, read }) {
  return send("PUT", path`permissions/${vhost}/${user}`, { configure, write, read });
}

/** @param {string[]} taken */
function openAddUser(taken) {
  openDialog({
    title: "Add a user",
    verb: "Add user",
    body: [
      input("Name", "user", { required: true }),
      input("Password", "password", { type: "password", required: true, autocomplete: "new-password" }),
      select("Role", "role", ROLES),
      vhostField(),
      patternFields(EVERYTHING),
    ],
    async submit(values) {
      const user = values.user.trim();
      // The API would replace the account without a word.
      if (taken.includes(user)) throw new Error(`${user} exists already. Choose another name, or edit that user.`);
      await send("PUT", path`users/${user}`, { password: values.password, tags: tagsOf(values.role) });
      await grant({ ...values, user });
      return `Added ${user}.`;
    },
  });
}

/** @param {User} user */
function openEditUser({ name, tags: held }) {
  const role = held.join(", ") || NO_ROLE;
  openDialog({
    title: `Edit ${name}`,
    verb: "Save",
    body: [
      input("New password", "password", { type: "password", autocomplete: "new-password", hint: "Leave it empty to keep the current one." }),
      select("Role", "role", [...new Set([...ROLES, role])], role),
    ],
    async submit({ password, role }) {
      const secret = password ? { password } : await get(path`users/${name}`, { columns: "password_hash,hashing_algorithm" });
      await send("PUT", path`users/${name}`, { ...secret, tags: tagsOf(role) });
      return `Saved ${name}.`;
    },
  });
}

/**
 * @param {string[]} users
 * @param {Permission} [current]
 */
function openGrant(users, current) {
  openDialog({
    title: current ? `Permissions of ${current.user} in ${current.vhost}` : "Grant permissions",
    verb: "Save",
    body: [!current && [select("User", "user", users), vhostField()], patternFields(current ?? EVERYTHING)],
    async submit(values) {
      await grant({ ...current, ...values });
      return "Permissions saved.";
    },
  });
}

/** @param {User} user */
function confirmDeleteUser({ name }) {
  confirmAction("Delete", name, "The account and its permissions are deleted, and its connections are closed.", async () => {
    await send("DELETE", path`users/${name}`);
    return `Deleted ${name}.`;
  });
}

/** @param {Permission} permission */
function confirmRevoke({ user, vhost }) {
  confirmAction("Revoke", `the permissions of ${user}`, `This user can then no longer use the virtual host ${vhost}.`, async () => {
    await send("DELETE", path`permissions/${vhost}/${user}`);
    return "Permissions revoked.";
  });
}
