import { get, path, send } from "../api.js";
import { adminHeader } from "../components/admin.js";
import { button } from "../components/blocks.js";
import { confirmAction, openDialog } from "../components/dialog.js";
import { input } from "../components/form.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { loadVhosts, session } from "../session.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @typedef {{name: string, description?: string, messages?: number}} Vhost */

/** @type {Column<Vhost>[]} */
const columns = [
  { label: "Name", cell: (v) => h("span.name", {}, v.name) },
  { label: "Description", kind: "wide", cell: (v) => v.description },
  { label: "Messages", kind: "number", cell: (v) => count(v.messages ?? 0) },
  { label: "", kind: "end", cell: (v) => button("Delete", () => confirmDelete(v), { kind: "small danger" }) },
];

/** @returns {Page} */
export function vhostsPage() {
  return {
    title: "Virtual hosts",
    async load() {
      /** @type {Vhost[]} */
      const vhosts = await get("vhosts");
      return () => [
        adminHeader("vhosts", "Each has its own queues, exchanges and permissions.",
          button("Add virtual host", openAddVhost, { icon: "add", kind: "primary" }),
        ),
        h("section.card", {}, table(columns, vhosts, (v) => v.name)),
      ];
    },
  };
}

function openAddVhost() {
  openDialog({
    title: "Add a virtual host",
    verb: "Add virtual host",
    body: [input("Name", "name", { required: true }), input("Description", "description")],
    async submit(values) {
      const name = values.name.trim();
      if (session.vhosts.includes(name)) throw new Error(`${name} exists already.`);
      await send("PUT", path`vhosts/${name}`, { description: values.description });
      await loadVhosts();
      return `Added ${name}.`;
    },
  });
}

/** @param {Vhost} vhost */
function confirmDelete({ name }) {
  confirmAction("Delete", `the virtual host ${name}`, "Every queue, message and exchange in it is deleted for good.", async () => {
    await send("DELETE", path`vhosts/${name}`);
    await loadVhosts();
    return `Deleted ${name}.`;
  });
}
