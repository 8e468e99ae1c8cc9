import { get, path, send } from "../api.js";
import { adminHeader } from "../components/admin.js";
import { button, empty, inlineFacts } from "../components/blocks.js";
import { confirmAction, openDialog } from "../components/dialog.js";
import { input, parseTable, row, select, tableField, vhostField } from "../components/form.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Policy } from "../types.js" */

/** @type {Column<Policy>[]} */
const columns = [
  { label: "Name", cell: (p) => [h("span.name", {}, p.name), h("small", {}, `${p["apply-to"]} in ${p.vhost}`)] },
  { label: "Pattern", kind: "code", cell: (p) => p.pattern },
  { label: "Definition", kind: "wide", cell: (p) => inlineFacts(p.definition) },
  { label: "Priority", kind: "number wide", cell: (p) => p.priority },
  { label: "", kind: "end", cell: (p) => button("Delete", () => confirmDelete(p), { kind: "small danger" }) },
];

/** @returns {Page} */
export function policiesPage() {
  return {
    title: "Policies",
    async load() {
      /** @type {Policy[]} */
      const policies = await get("policies");
      return () => [
        adminHeader("policies", "Settings for every queue or exchange whose name matches.",
          button("Set policy", openSetPolicy, { icon: "add", kind: "primary" }),
        ),
        h("section.card", {},
          policies.length > 0
            ? table(columns, policies, (p) => [p.vhost, p.name])
            : empty("admin", "No policies", "A policy changes limits, expiry or dead-lettering without redeclaring a queue."),
        ),
      ];
    },
  };
}

function openSetPolicy() {
  openDialog({
    title: "Set a policy",
    verb: "Set policy",
    body: [
      h("p", {}, "It applies at once. A length limit or a TTL can drop messages that are already queued."),
      input("Name", "name", { required: true, hint: "A policy of the same name is replaced." }),
      vhostField(),
      input("Pattern", "pattern", { required: true, placeholder: "^orders$" }),
      row(
        select("Applies to", "target", ["queues", "classic_queues", "quorum_queues", "exchanges", "all"]),
        input("Priority", "priority", { type: "number", value: 0 }),
      ),
      tableField("Definition", "definition", "max-length: 100000"),
    ],
    async submit({ vhost, name, pattern, target, priority, definition }) {
      const policy = { pattern, "apply-to": target, priority: Number(priority), definition: parseTable(definition) };
      await send("PUT", path`policies/${vhost}/${name.trim()}`, policy);
      return `Set ${name}.`;
    },
  });
}

/** @param {Policy} policy */
function confirmDelete({ vhost, name }) {
  confirmAction("Delete", `the policy ${name}`, "Its settings stop applying at once.", async () => {
    await send("DELETE", path`policies/${vhost}/${name}`);
    return `Deleted ${name}.`;
  });
}
