import { request } from "../api.js";
import { adminHeader } from "../components/admin.js";
import { button, empty } from "../components/blocks.js";
import { openDialog } from "../components/dialog.js";
import { input } from "../components/form.js";
import { attempt } from "../components/toast.js";
import { h } from "../dom.js";
import { loadVhosts } from "../session.js";

/** @import { Page } from "../live.js" */

/** @returns {Page} */
export function definitionsPage() {
  const download = button("Download", () => attempt(exportDefinitions), { kind: "primary" });
  const view = () => [
    adminHeader("definitions", "Users, permissions, policies and topology as one file, in RabbitMQ's format."),
    h("div.pair", {},
      h("section.card", {}, empty("download", "Export", "The file holds password hashes, and no messages.", download)),
      h("section.card", {}, empty("upload", "Import", "Load a file from Harelane or from RabbitMQ.", button("Choose a file", openImport))),
    ),
  ];
  return { title: "Definitions", load: async () => view };
}

async function exportDefinitions() {
  const response = await request("GET", "definitions");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = "definitions.json";
  link.click();
  URL.revokeObjectURL(link.href);
}

function openImport() {
  openDialog({
    title: "Import definitions",
    verb: "Import",
    body: [
      h("p", {}, "Users, permissions and policies of the same name are replaced. Nothing is deleted."),
      input("File", "file", { type: "file", accept: ".json", required: true }),
    ],
    async submit(_values, data) {
      // As bytes, because the broker also reads UTF-16, in which PowerShell saves.
      await request("POST", "definitions", { body: data.get("file") });
      await loadVhosts();
      return "Definitions imported.";
    },
  });
}
